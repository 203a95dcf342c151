#include "client/slurm_review.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "model/scope.h"

/* Returns 0 if the variable is unset, or only inherited from the command that queued this job. */
static int64_t slurm_number(const char *name)
{
    const char *value = getenv(LEASE_VARIABLE) ? NULL : getenv(name);
    return value ? strtoll(value, NULL, 10) : 0;
}

/* A batch script has a SLURM_PROCID of its own, which is 0. */
int slurm_check_shard(struct shard shard, struct error *err)
{
    int64_t task = slurm_number("SLURM_PROCID"), tasks = slurm_number("SLURM_STEP_NUM_TASKS");
    if (task == 0 || shard.number != 0 || shard.count != tasks)
        return 0;
    return refuse(err,
                  "Slurm task %" PRId64 " was given --shard 0/%" PRId64
                  ", probably because the shell filled in $SLURM_PROCID before srun ran; write "
                  "srun sh -c 'berth ... --shard $SLURM_PROCID/$SLURM_NTASKS ...'",
                  task, tasks);
}

static char *find_mistake(struct shard shard)
{
    int64_t tasks = slurm_number("SLURM_STEP_NUM_TASKS");
    int64_t nodes = slurm_number("SLURM_JOB_NUM_NODES");
    int64_t array = slurm_number("SLURM_ARRAY_TASK_COUNT");
    if (!shard.count && tasks > 1)
        return xasprintf("warning: each of this Slurm step's %" PRId64 " tasks runs all of this "
                         "batch; --shard $SLURM_PROCID/$SLURM_NTASKS divides it among them",
                         tasks);
    if (nodes > 1 && (!shard.count || tasks == 0))
        return xasprintf("warning: this batch runs on one of the Slurm job's %" PRId64 " nodes; to "
                         "use all, start it through srun with --shard $SLURM_PROCID/$SLURM_NTASKS",
                         nodes);
    if (!shard.count && array > 1)
        return xasprintf("warning: if all %" PRId64 " tasks of this Slurm array submit the same "
                         "batch, each runs all of it; --shard "
                         "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT divides it among them",
                         array);
    if (shard.count && shard.number == shard.count && array == shard.count + 1 &&
        slurm_number("SLURM_ARRAY_TASK_MAX") == shard.count)
        return xasprintf("warning: this Slurm array has %" PRId64 " tasks for %" PRId64
                         " shards, so its first and last run the same one; give "
                         "$SLURM_ARRAY_TASK_COUNT as the N of --shard",
                         array, shard.count);
    return NULL;
}

void slurm_warn_of_batch(struct shard shard, json_t *notices)
{
    char *text = find_mistake(shard);
    if (text)
        json_array_append_new(notices, json_owned_text(text));
}
