/* An attempt is one run of a job. These are its records in the store and from its keeper. */
#pragma once

#include <sys/types.h>

#include "base/record.h"

/*
 * Why berth ends an attempt that has not ended by itself.
 *
 * A keeper whose "hello" lacks the feature "any-stop-reason" knows only those up to STOP_IDLE, and
 * would not report a stop for any other. A new reason must reach such a keeper as one of these.
 */
enum stop {
    STOP_NONE,
    STOP_CANCEL,
    STOP_TIMEOUT,
    STOP_INTERRUPT,
    STOP_RESTART,
    STOP_PRUNE,
    STOP_IDLE,
    STOP_PREEMPT,
    STOP_REQUEUE,
    STOP_OTHER /* The keeper did not know the reason that it was given. */
};

extern const struct enum_names stop_names;

/* Whether the job is to queue again as if the attempt had never been. */
static inline bool stop_is_requeue(enum stop why)
{
    return why == STOP_PREEMPT || why == STOP_REQUEUE;
}

/* How an attempt ended. Its keeper writes this to the journal, and then sends it to the daemon. */
struct outcome {
    char *token;
    double ended; /* By the clock as it was set at the start, so that it gives a true duration. */

    /* Exactly one of these three says how the command ended. */
    struct optional_int exit_code, signal;
    int launch_error; /* 125, 126 or 127 if the command could not start. */

    bool outage; /* It could not start because the state folder could not be written. */

    enum stop stopped;
    char *message;
    json_t *metrics, *rungs; /* See metrics/metrics.h. */
    int first_rung;
    bool leaving; /* The keeper is exiting, so it takes no further attempt. */

    struct optional_int gpu_mem_peak;
    uint64_t refusals, card_refusals;
    uint64_t refused_need; /* The job failed for want of this much GPU memory. */
    bool misled;           /* The job may have failed because the guard withheld memory. */
    bool escaped;          /* The job used a GPU outside its lease. */
};

extern const struct field outcome_fields[];

/* Decodes an outcome, and fails too if it does not say how the command ended. */
int outcome_decode(const json_t *json, struct outcome *outcome, struct error *err);

/* What a later daemon needs to find a keeper, and to know that its pid has not been reused. */
struct keeper_identity {
    char *name;
    pid_t pid;
    uint64_t birth;
    char *boot;
};

extern const struct field keeper_identity_fields[];

/* What the next daemon needs to take up an attempt. It is removed when the attempt ends. */
struct live_record {
    struct keeper_identity keeper;
    cpu_set_t cores; /* These are reserved for the attempt. */
    double since;    /* The attempt began at this steady time. */
    int port;
    enum stop stop; /* The daemon has asked the keeper to stop it for this reason. */
    bool shared;    /* It is auto, has a time limit, and has shared its GPU. */
    json_t *unknown;
};

/* What the store keeps of an attempt. The members that struct outcome has too mean the same. */
struct attempt_record {
    double started, ended;
    char *host, *gpu_model;
    json_t *gpus, *gpu_uuids;
    cpu_set_t cpus;
    struct optional_int gpu_mem, gpu_mem_peak, utilization;
    json_t *options; /* What it ran with, or NULL if those are the options of the submission. */
    struct live_record live;

    char *outcome; /* The job's final state, its reason for failure, or why it queued again. */
    struct optional_int exit_code, signal;
    char *message;
    json_t *metrics; /* These are the whole trial's, up to this attempt. */
    json_t *rungs;   /* The values that --stop-early has counted in this attempt. */
    int first_rung;
    uint64_t refusals, card_refusals, refused_need;
    bool misled, escaped;
    bool crowded; /* It ran out of time on a shared GPU, so later attempts run alone. */
    double gpu_seconds, seconds_alone; /* See struct sharing_result. Each is 0 if not measured. */

    /* Only an attempt that was delegated to a machine has these. */
    char *machine, *folder; /* That machine's id, and the job's folder there. */
    char *cwd;              /* Its working folder there, which may be in a snapshot. */
    bool left_files;        /* The folder is not empty. */
    json_t *unknown;
};

extern const struct field attempt_fields[], live_fields[];
