#include "daemon/contexts.h"

#include "base/alloc.h"
#include "base/text.h"
#include "daemon/monitor.h"
#include "daemon/run.h"

/* Outside these bounds, a stranger must have come or gone meanwhile. */
#define LEAST_CONTEXT (64 * MIB)
#define LARGEST_CONTEXT (2 * GIB)

#define SETTING "context_sizes"

/* The sizes by UUID. They hold only for the driver that they were measured under. */
static json_t *read_sizes(struct daemon *daemon)
{
    json_t *sizes = store_setting(daemon->store, SETTING);
    if (streq(get_text(sizes, "driver"), daemon->machine.driver_version))
        return sizes;
    json_decref(sizes);
    sizes = json_object();
    put_text(sizes, "driver", daemon->machine.driver_version);
    return sizes;
}

uint64_t context_size(struct daemon *daemon, int g)
{
    struct context_watch *watch = &daemon->monitor->gpus[g].contexts;
    if (!watch->recalled) {
        json_t *sizes = read_sizes(daemon);
        watch->size = get_int(sizes, daemon->machine.gpus[g].uuid);
        watch->recalled = true;
        json_decref(sizes);
    }
    return watch->size;
}

void contexts_note_measured(struct daemon *daemon, int g, uint64_t size)
{
    if (size < LEAST_CONTEXT || size > LARGEST_CONTEXT ||
        (context_size(daemon, g) && context_size(daemon, g) <= size))
        return;
    json_t *sizes = read_sizes(daemon);
    put_int(sizes, daemon->machine.gpus[g].uuid, size);
    store_set(daemon->store, SETTING, sizes);
    json_decref(sizes);
    daemon->monitor->gpus[g].contexts.size = size;
}

void contexts_note_jobs(struct daemon *daemon, int g, const json_t *reading, int jobs)
{
    struct gpu_watch *gpu = &daemon->monitor->gpus[g];
    struct context_watch *watch = &gpu->contexts;
    uint64_t used = get_int(reading, "used");
    if (jobs > 1 || !get(reading, "used"))
        watch->unshared = false;
    if (jobs > 0 || !get(reading, "used"))
        return;

    bool has_gone = used <= watch->idle_used + LEAST_CONTEXT;
    if (watch->inferred && has_gone)
        contexts_note_measured(daemon, g, watch->inferred);
    else if (watch->inferred && gpu->clearing_until > 0)
        return;
    watch->inferred = 0;
    watch->unshared = true;
    watch->idle_used = used;
    watch->idle_processes = json_array_size(get(reading, "processes"));
}

uint64_t contexts_infer(struct daemon *daemon, int g, const json_t *reading, struct run *run,
                        const struct ledger_account *account)
{
    struct context_watch *watch = &daemon->monitor->gpus[g].contexts;
    uint64_t used = get_int(reading, "used"), others = watch->idle_used + account->allocated;
    if (!watch->unshared || !account->contexts || account->contexts == run->contexts_sized ||
        json_array_size(get(reading, "processes")) > watch->idle_processes + account->contexts)
        return account->used;

    uint64_t each = used > others ? (used - others) / account->contexts : 0;
    uint64_t measured = used - watch->idle_used;
    if (each < LEAST_CONTEXT || each > LARGEST_CONTEXT ||
        ledger_reconcile_all(run->ledger, account->uuid, measured) < 0)
        return account->used;
    run->contexts_sized = account->contexts;
    watch->inferred = watch->inferred ? MIN(watch->inferred, each) : each;
    return measured;
}
