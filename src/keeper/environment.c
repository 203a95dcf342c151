#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "keeper/accelerate.h"
#include "keeper/spawn.h"
#include "ledger/ledger.h"
#include "model/scope.h"

/* berth records the variables that it adds, so that the job's own submissions can drop them. */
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

static void add_entries(struct defaults *defaults, const struct strings *entries, bool forced)
{
    for (size_t i = 0; i < entries->count; i++) {
        const char *entry = entries->items[i], *equals = strchrnul(entry, '=');
        char *name = xstrndup(entry, equals - entry);
        if (forced)
            env_unset(defaults->env, name);
        set_default(defaults, name, equals + (*equals == '='));
        free(name);
    }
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

/* accelerate hands its own port to torchrun, which prefers this variable to that. */
static void add_rendezvous(struct defaults *defaults)
{
    char *endpoint = xasprintf("127.0.0.1:%s", env_get(defaults->env, "MASTER_PORT"));
    set_default(defaults, "PET_RDZV_ENDPOINT", endpoint);
    free(endpoint);
}

/* JAX takes three quarters of what it sees. It needs only about 1 GiB outside its pool. */
static void add_jax_fraction(struct defaults *defaults, uint64_t share)
{
    int percent = share ? MIN(100 * (share - MIN(share, GIB)) / share, 95) : 85;
    /* JAX refuses to start if the setting is given under both of its names. */
    if (percent <= 75 || env_get(defaults->env, "XLA_CLIENT_MEM_FRACTION"))
        return;
    struct label text;
    snprintf(text.text, sizeof text.text, "0.%d", percent);
    set_default(defaults, "XLA_PYTHON_CLIENT_MEM_FRACTION", text.text);
}

static void add_framework_settings(struct defaults *defaults, const struct launch_spec *spec)
{
    if (spec->kind == LEASE_AUTO) {
        /* If a framework filled its pool at the start, berth would learn that size as its need. */
        set_default(defaults, "TF_FORCE_GPU_ALLOW_GROWTH", "true");
        set_default(defaults, "XLA_PYTHON_CLIENT_PREALLOCATE", "false");
    } else if (spec->kind == LEASE_SHARE) {
        /* TensorFlow leaves up to 1800 MiB free, which is most of a small share. */
        int64_t reserve = MIN(MAX(spec->gpu_mem / MIB / 12, 225), 1800);
        set_default(defaults, "TF_DEVICE_MIN_SYS_MEMORY_IN_MB", decimal(reserve).text);
        add_jax_fraction(defaults, spec->gpu_mem);
    }
}

static void add_devices(struct strings *env, const struct launch_spec *spec)
{
    bool by_uuid =
        !spec->indices || env_get(env, MPS_VARIABLE) || env_get(env, "BERTH_EXPORT_UUIDS");
    const char *list = by_uuid ? spec->uuids : spec->indices;
    env_set(env, "CUDA_VISIBLE_DEVICES", list);
    env_set(env, "BERTH_VISIBLE_DEVICES", list);
    env_set(env, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    env_set(env, "BERTH_GPU_UUIDS", spec->own_uuids);
}

static void add_guard(struct strings *env, const char *ledger)
{
    static char *guard;
    if (!guard)
        guard = installed_path(GUARD_LIBRARY);
    /* The guard goes after the user's preloads, because a sanitizer's runtime must come first. */
    env_remove_item(env, "LD_PRELOAD", guard);
    const char *theirs = env_get(env, "LD_PRELOAD");
    char *preload = theirs && *theirs ? xasprintf("%s:%s", theirs, guard) : xstrdup(guard);
    env_set(env, "LD_PRELOAD", preload);
    env_prepend(env, LEDGER_VARIABLE, ledger);
    free(preload);
}

void launch_environment(const struct launch_spec *spec, const struct launch_context *context,
                        struct strings *env)
{
    strings_add_all(env, context->env.items);
    for (size_t i = 0; i < spec->env.count; i++)
        env_put(env, spec->env.items[i]);

    struct defaults defaults = {env};
    if (spec->token) {
        env_set(env, LEASE_VARIABLE, spec->token);
        env_set(env, "BERTH_JOB_ID", spec->job);
        env_set(env, "BERTH_ATTEMPT", decimal(spec->attempt).text);
        env_set(env, "BERTH_JOB_DIR", spec->folder);
        add_devices(env, spec);
        set_default(&defaults, "PYTHONUNBUFFERED", "1");
    }
    add_entries(&defaults, &spec->defaults, false);
    add_entries(&defaults, &spec->forced, true);
    if (spec->port)
        add_port(&defaults, spec->port);
    if (spec->port && accelerate_needs_port(&spec->command, env, context->cwd))
        add_rendezvous(&defaults);
    if (spec->ledger) {
        add_guard(env, spec->ledger);
        add_framework_settings(&defaults, spec);
    }
    if (defaults.added.length)
        env_set(env, ADDED_VARIABLE, defaults.added.data);
    buffer_free(&defaults.added);
}
