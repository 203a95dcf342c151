#include "daemon/attempts/contexts.h"

#include "base/alloc.h"
#include "base/text.h"
#include "daemon/attempts/attempt.h"

/* A size outside these bounds means that a foreign process came or went during the measurement. */
#define LEAST_CONTEXT (64 * MIB)
#define LARGEST_CONTEXT (2 * GIB)

#define SETTING "context_sizes"

/* Returns the stored sizes by UUID. They are dropped when the driver's version changes. */
static json_t *read_sizes(struct attempts *attempts)
{
    json_t *sizes = store_setting(attempts->jobs->store, SETTING);
    if (streq(get_text(sizes, "driver"), attempts->machine->driver_version))
        return sizes;
    json_decref(sizes);
    sizes = json_object();
    put_text(sizes, "driver", attempts->machine->driver_version);
    return sizes;
}

uint64_t context_size(struct attempts *attempts, int g)
{
    struct context_sizes *contexts = &attempts->accounts.gpus[g].contexts;
    if (!contexts->loaded) {
        json_t *sizes = read_sizes(attempts);
        contexts->size = get_int(sizes, attempts->machine->gpus[g].uuid);
        contexts->loaded = true;
        json_decref(sizes);
    }
    return contexts->size;
}

void contexts_note_measured(struct attempts *attempts, int g, uint64_t size)
{
    if (size < LEAST_CONTEXT || size > LARGEST_CONTEXT ||
        (context_size(attempts, g) && context_size(attempts, g) <= size))
        return;
    json_t *sizes = read_sizes(attempts);
    put_int(sizes, attempts->machine->gpus[g].uuid, size);
    store_set(attempts->jobs->store, SETTING, sizes);
    json_decref(sizes);
    attempts->accounts.gpus[g].contexts.size = size;
}

void contexts_note_jobs(struct attempts *attempts, int g, const json_t *reading, int jobs)
{
    struct gpu_account *gpu = &attempts->accounts.gpus[g];
    struct context_sizes *contexts = &gpu->contexts;
    uint64_t used = get_int(reading, "used");
    if (jobs > 1 || !get(reading, "used"))
        contexts->unshared = false;
    if (jobs > 0 || !get(reading, "used"))
        return;

    bool has_gone = used <= contexts->idle_used + LEAST_CONTEXT;
    if (contexts->inferred && has_gone)
        contexts_note_measured(attempts, g, contexts->inferred);
    else if (contexts->inferred && gpu->clearing_until > 0)
        return;
    contexts->inferred = 0;
    contexts->unshared = true;
    contexts->idle_used = used;
    contexts->idle_processes = json_array_size(get(reading, "processes"));
}

uint64_t contexts_infer(struct attempt *attempt, int g, const json_t *reading,
                        const struct ledger_account *account)
{
    struct context_sizes *contexts = &attempt->owner->accounts.gpus[g].contexts;
    uint64_t used = get_int(reading, "used"), others = contexts->idle_used + account->allocated;
    if (!contexts->unshared || !account->contexts || account->contexts == attempt->contexts_sized ||
        json_array_size(get(reading, "processes")) > contexts->idle_processes + account->contexts)
        return account->used;

    uint64_t each = used > others ? (used - others) / account->contexts : 0;
    uint64_t measured = used - contexts->idle_used;
    if (each < LEAST_CONTEXT || each > LARGEST_CONTEXT ||
        ledger_reconcile_all(attempt->ledger, account->uuid, measured) < 0)
        return account->used;
    attempt->contexts_sized = account->contexts;
    contexts->inferred = contexts->inferred ? MIN(contexts->inferred, each) : each;
    return measured;
}
