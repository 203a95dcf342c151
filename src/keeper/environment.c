#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "keeper/order.h"
#include "ledger/ledger.h"
#include "model/scope.h"

/* What berth adds by default is recorded, so that a job's own submissions do not inherit it. */
struct defaults {
    struct strings *env;
    struct buffer added;
};

static void set_default(struct defaults *defaults, const char *name, const char *value)
{
    if (env_get(defaults->env, name))
        return;
    env_set(defaults->env, name, value);
    buffer_printf(&defaults->added, "%s%s=%s", defaults->added.length ? " " : "", name, value);
}

static struct label decimal(int64_t number)
{
    struct label label;
    snprintf(label.text, sizeof label.text, "%" PRId64, number);
    return label;
}

static void add_port(struct defaults *defaults, int64_t port)
{
    /* torchrun reads the second name. A port that the user gave under one serves for both. */
    const char *given = env_get(defaults->env, "MASTER_PORT");
    if (!given)
        given = env_get(defaults->env, "PET_MASTER_PORT");
    struct label text = decimal(port);
    if (given)
        copy_text(text.text, sizeof text.text, given);
    set_default(defaults, "MASTER_PORT", text.text);
    set_default(defaults, "PET_MASTER_PORT", text.text);
}

/* JAX takes three quarters of what it sees. It needs only about 1 GiB outside its pool. */
static void add_jax_fraction(struct defaults *defaults, uint64_t share)
{
    int percent = share ? MIN(100 * (share - MIN(share, GIB)) / share, 95) : 85;
    /* It refuses to start if the setting is given under both of its names. */
    if (percent <= 75 || env_get(defaults->env, "XLA_CLIENT_MEM_FRACTION"))
        return;
    struct label text;
    snprintf(text.text, sizeof text.text, "0.%d", percent);
    set_default(defaults, "XLA_PYTHON_CLIENT_MEM_FRACTION", text.text);
}

static void add_framework_settings(struct defaults *defaults, const json_t *order)
{
    if (streq(get_text(order, "kind"), "auto")) {
        /* A pool that is taken up front would be learned as need. */
        set_default(defaults, "TF_FORCE_GPU_ALLOW_GROWTH", "true");
        set_default(defaults, "XLA_PYTHON_CLIENT_PREALLOCATE", "false");
    } else if (streq(get_text(order, "kind"), "share")) {
        /* TensorFlow leaves up to 1800 MiB free, which is most of a small share. */
        int64_t reserve = MIN(MAX(get_int(order, "gpu_mem") / MIB / 12, 225), 1800);
        set_default(defaults, "TF_DEVICE_MIN_SYS_MEMORY_IN_MB", decimal(reserve).text);
        add_jax_fraction(defaults, get_int(order, "gpu_mem"));
    }
}

static void add_devices(struct strings *env, const json_t *order)
{
    bool by_uuid =
        !get(order, "indices") || env_get(env, MPS_VARIABLE) || env_get(env, "BERTH_EXPORT_UUIDS");
    const char *list = get_text(order, by_uuid ? "uuids" : "indices");
    env_set(env, "CUDA_VISIBLE_DEVICES", list);
    env_set(env, "BERTH_VISIBLE_DEVICES", list);
    env_set(env, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    env_set(env, "BERTH_GPU_UUIDS", get_text(order, "own_uuids"));
}

static void add_guard(struct strings *env, const char *ledger)
{
    static char *guard;
    if (!guard)
        guard = installed_path(GUARD_LIBRARY);
    /* After the user's own, since a sanitizer's runtime insists on coming first. */
    env_remove_item(env, "LD_PRELOAD", guard);
    const char *theirs = env_get(env, "LD_PRELOAD");
    char *preload = theirs && *theirs ? xasprintf("%s:%s", theirs, guard) : xstrdup(guard);
    env_set(env, "LD_PRELOAD", preload);
    env_prepend(env, LEDGER_VARIABLE, ledger);
    free(preload);
}

void order_environment(const json_t *order, const json_t *context, struct strings *env)
{
    json_to_strings(get(context, "env"), env);
    for (size_t i = 0; i < json_array_size(get(order, "env")); i++)
        env_put(env, text_of(json_array_get(get(order, "env"), i)));

    struct defaults defaults = {env};
    if (get(order, "token")) {
        env_set(env, LEASE_VARIABLE, get_text(order, "token"));
        env_set(env, "BERTH_JOB_ID", get_text(order, "job"));
        env_set(env, "BERTH_ATTEMPT", decimal(get_int(order, "attempt")).text);
        env_set(env, "BERTH_JOB_DIR", get_text(order, "folder"));
        add_devices(env, order);
        set_default(&defaults, "PYTHONUNBUFFERED", "1");
    }
    if (get_int(order, "port"))
        add_port(&defaults, get_int(order, "port"));
    if (get(order, "ledger")) {
        add_guard(env, get_text(order, "ledger"));
        add_framework_settings(&defaults, order);
    }
    if (defaults.added.length)
        env_set(env, ADDED_VARIABLE, defaults.added.data);
    buffer_free(&defaults.added);
}
