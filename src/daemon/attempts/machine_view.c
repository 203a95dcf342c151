#include "daemon/attempts/machine_view.h"

#include "base/alloc.h"
#include "base/text.h"
#include "sched/elastic.h"

static struct gpu_view view_gpu(const struct attempts *attempts, int g)
{
    const struct gpu_state *state = &attempts->machine->states[g];
    const struct gpu_account *account = &attempts->accounts.gpus[g];
    struct gpu_view gpu = {
        .status = machine_problem(attempts->machine, g)        ? GPU_OUT_OF_SERVICE
                  : gpuset_has(attempts->jobs->paused_gpus, g) ? GPU_PAUSED
                  : account->clearing_until > 0                ? GPU_CLEARING
                                                               : GPU_OPEN,
        .exclusive = state->exclusive,
        .foreign_context = state->foreign.computing,
        .mps_server = state->mps_server,
        .capacity = state->capacity,
        .foreign_bytes = state->foreign.bytes + account->escaped,
        .foreign_in_doubt = account->pids_in_doubt && state->foreign.unnamed > 0,
        .peer_contexts = account->peer_contexts,
        .utilization = state->utilization,
    };
    other_daemons_apply(&attempts->monitor->others, g, &gpu);
    return gpu;
}

/* The parent's own use is left out, because a job inside it must never wait for its parent. */
static struct gpu_view view_gpu_within(const struct attempts *attempts, const struct lease *lease,
                                       int g)
{
    struct gpu_view whole = view_gpu(attempts, g);
    return (struct gpu_view){
        .status = gpuset_has(lease->gpus, g) ? GPU_OPEN : GPU_OUT_OF_SERVICE,
        .exclusive = whole.exclusive,
        .mps_server = whole.mps_server,
        .capacity = lease->kind == LEASE_SHARE ? lease->bytes : sched_ceiling(&whole),
        .utilization = UNKNOWN,
    };
}

/* If the parent has a whole GPU inside a share, that share bounds the jobs inside the parent. */
static const struct lease *bounding_lease(const struct attempt *parent, struct lease *lease)
{
    *lease = parent->active.lease;
    while (lease->kind == LEASE_WHOLE && (parent = attempt_parent(parent))) {
        lease->kind = parent->active.lease.kind;
        lease->bytes = parent->active.lease.bytes;
    }
    return lease;
}

bool batch_is_inside(const struct batch *batch, const struct attempt *parent)
{
    return parent ? batch->parent && streq(batch->parent, parent->token) : !batch->parent;
}

void machine_view_build(struct machine_view *view, const struct attempts *attempts,
                        const struct attempt *parent)
{
    struct lease lease;
    *view = (struct machine_view){.gpus = attempts->machine->gpus,
                                  .host = attempts->accounts.host.view,
                                  .durations = &attempts->durations};
    for (int g = 0; g < attempts->machine->count; g++)
        view->states[g] = parent ? view_gpu_within(attempts, bounding_lease(parent, &lease), g)
                                 : view_gpu(attempts, g);
    attempts_each (attempt, attempts) {
        /* An attempt that has outlived its parent counts against the machine itself. */
        bool orphan = !parent && attempt->job->batch->parent && !attempt_parent(attempt);
        if (orphan || batch_is_inside(attempt->job->batch, parent))
            APPEND(view->leases, view->lease_count) = &attempt->active;
    }
}

void machine_view_free(struct machine_view *view)
{
    free(view->leases);
}
