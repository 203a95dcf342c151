/* One command's speed model, kept on disk for later daemons and later sweeps. */
#pragma once

#include "daemon/jobs/batch.h"
#include "sched/speed_model.h"

struct kept_speeds {
    struct speed_model *model;
    const struct jobs *jobs;
    uint64_t key;
    double since;    /* The wall time at which its first record was made. */
    double saved_at; /* A steady time. */
    bool unsaved;
};

/* Loads what is known of the batch's command on its kind of GPU. */
void kept_speeds_open(struct kept_speeds *speeds, struct batch *batch);

/* Adds a record. It is saved at once if it changes a decision, and otherwise with later ones. */
void kept_speeds_observe(struct kept_speeds *speeds, const struct speed_record *record);

/* Writes any records that are not yet on disk. These two accept a zeroed struct. */
void kept_speeds_save(struct kept_speeds *speeds);
void kept_speeds_close(struct kept_speeds *speeds);
