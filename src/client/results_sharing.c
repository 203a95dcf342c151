#include "client/results_sharing.h"

#include "base/text.h"

/* An attempt that had its GPU to itself is charged for all of its length, less some rounding. */
#define UNSHARED_PART 0.9

/* The measured attempts stand for all if they took this part of the GPUs' time. */
#define LEAST_MEASURED_PART 0.75

static void add_attempt(struct sharing *sharing, const json_t *attempt)
{
    double used = get_real(attempt, "gpu_seconds");
    double length = get_real(attempt, "ended") - get_real(attempt, "started");
    sharing->shared |= used < UNSHARED_PART * length;
    if (!get(attempt, "gpu_seconds"))
        used = length;
    if (streq(get_text(attempt, "outcome"), "restarted")) {
        sharing->restarted += used;
        return;
    }
    sharing->kept += used;
    sharing->alone += get_real(attempt, "seconds_alone");
    sharing->measured += get(attempt, "seconds_alone") ? used : 0;
}

void sharing_add(struct sharing *sharing, const json_t *job)
{
    json_t *attempt;
    size_t i;
    sharing->jobs++;
    sharing->ended_auto_jobs += streq(get_text(job, "lease"), "auto") && get(job, "ended");
    json_array_foreach (get(job, "history"), i, attempt)
        add_attempt(sharing, attempt);
    if (!get_int(job, "gpu_mem_peak") || json_array_size(get(job, "gpus")) != 1)
        return;
    sharing->on_one_gpu++;
    sharing->with_utilization += get(job, "utilization") != NULL;
    sharing->peaks += get_int(job, "gpu_mem_peak");
    sharing->utilizations += get_int(job, "utilization");
}

double sharing_gain(const struct sharing *sharing)
{
    double kept = sharing->kept, measured = sharing->measured;
    if (measured <= 0 || measured < LEAST_MEASURED_PART * kept)
        return 0;
    return sharing->alone / measured * kept / (kept + sharing->restarted);
}
