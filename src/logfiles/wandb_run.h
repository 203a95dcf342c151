/* Names and reports the values of one W&B run: its history as it comes, and then its summary. */
#pragma once

#include "base/map.h"
#include "logfiles/sink.h"
#include "logfiles/wandb_row.h"

/* A zeroed struct is a run with no records yet. */
struct wandb_run {
    struct map names, paths;     /* Sets of hashes: the names that are taken, and who took them. */
    bool has_more_names;         /* Than those sets have room for. */
    struct wandb_entry *summary; /* The numbers that only the summary has. */
    size_t summary_count;
};

void wandb_run_read(struct wandb_run *run, struct window *window, struct span record,
                    const struct sink *sink);

/* Reports the summary, which the run may replace until it ends, and forgets it. */
void wandb_run_finish(struct wandb_run *run, const struct sink *sink);

void wandb_run_free(struct wandb_run *run);
