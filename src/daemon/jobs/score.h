/* Judges trials by the metric of --optimize or --rank-by, as `berth results` would rank them. */
#pragma once

#include "daemon/jobs/job.h"
#include "search/tpe.h"

/* What the trials of one setting have shown. A zeroed struct has none. */
struct score {
    int64_t counts[TPE_UNKNOWN + 1]; /* The trials, by their status. */
    int64_t valued;                  /* How many have a value of the metric. */
    int64_t silent;                  /* How many are done, and never reported it. */
    double value_sum, done_loss_sum;
    double pruned_loss_sum, rung_sum; /* Where the pruned trials were stopped. */
};

void score_add(struct score *score, const struct job *job, const struct objective *objective);

/* Scores the jobs of the setting whose first job has this number. */
struct score score_setting(struct batch *batch, int64_t first);

/* Looks only at the setting's last job, so that it is quick. It may miss an earlier one. */
bool setting_is_unfinished(struct batch *batch, int64_t first);

struct tpe_result score_result(const struct score *score);

/* Returns the mean of the trials' best values, or NaN unless every one of them has a value. */
double score_value(const struct score *score);

/* Returns the GPUs that are out of service. Trials that failed on them are not to blame. */
gpuset faulty_gpus(const struct machine *machine);
