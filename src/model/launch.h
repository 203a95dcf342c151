/* What a keeper needs to run one attempt. */
#pragma once

#include "model/lease.h"

/* The process settings that a job inherits from its submitter. */
struct launch_context {
    struct strings env;

    /* Only a queued job uses these. A job in the foreground has the settings of its keeper. */
    char *cwd;
    int umask, nice;
    json_t *limits; /* The soft and the hard limit of each resource, in turn. */
};

extern const struct field launch_context_fields[];

/* The daemon's "start" message. `berth cap` makes its own, which names no job and no GPUs. */
struct launch_spec {
    char *token, *job;
    int attempt;
    struct strings command;
    json_t *context;         /* A launch_context, which is left out if the keeper has it already. */
    struct strings env;      /* The NAME=VALUE entries from --env. */
    struct strings defaults; /* Entries for the variables that the user has not set. */
    struct strings forced;   /* Entries that replace any that the job inherits. */
    json_t *files;           /* The text of each file to write before the start, by its path. */
    char *folder;
    int port;
    double timeout, grace;

    enum lease_kind kind;
    uint64_t gpu_mem;
    char *uuids;     /* The visible GPUs, with commas between them. The lease's own come first. */
    char *indices;   /* The same GPUs by index, or NULL if CUDA may number them differently. */
    char *own_uuids; /* The lease's own GPUs. */
    char *ledger;    /* The ledger's path, or NULL to run without the guard. */
    cpu_set_t cpus;
    json_t *claims; /* The names of the claims to publish while the job runs. */

    char *log;                             /* NULL for a job in the foreground. */
    char *step;                            /* The name given by --step. */
    char *watch, *rungs;                   /* The metric of --stop-early, and --rungs. */
    struct strings patterns, metrics_from; /* Each --metric, and each --metrics-from filled in. */
    json_t *earlier_metrics;               /* Those of the last attempt that had any, or NULL. */
    char *earlier_log;                     /* That attempt's log, beside which are its curves. */
    json_t *earlier_curves;                /* Its curves, if it ran on another machine. */
    double quiet_period; /* Seconds between reports of how long the job has been inactive. */
    bool last;           /* No attempt follows this one, so a keeper in the foreground exits. */
    bool is_hook;        /* It is the command of --on-end, for which berth-hook makes the spec. */
};

extern const struct field launch_spec_fields[];

/* One run of the command of --on-end. The daemon stores it, and hands it to berth-hook. */
struct hook_spec {
    char *command, *log;
    struct strings env;
    json_t *context; /* A launch_context. */
    cpu_set_t cpus;
    double timeout;
};

extern const struct field hook_spec_fields[];
