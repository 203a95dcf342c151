/* A batch is one submission: a single job, or many jobs that share their options. */
#pragma once

#include "model/attempt.h"
#include "model/cluster.h"
#include "model/scope.h"

/* The command that made the batch. BATCH_LINES has --from, and BATCH_EACH --after-each. */
enum batch_kind { BATCH_SUBMIT, BATCH_RUN, BATCH_LINES, BATCH_SWEEP, BATCH_EACH };

extern const struct enum_names batch_kind_names;

/* Whether such a batch is always a single job. */
static inline bool batch_kind_is_lone(enum batch_kind kind)
{
    return kind == BATCH_SUBMIT || kind == BATCH_RUN;
}

/* What the daemon made of a submission when it accepted it. It is stored once. */
struct batch_spec {
    enum batch_kind kind;
    json_t *options; /* As they were typed. See model/request.h. */
    json_t *command; /* See trials_template(). Single jobs and older batches have NULL. */
    char *origin;    /* The folder that the batch was submitted from. */
    json_t *git;     /* The "commit" and "dirty" of that folder at the time, or NULL. */
    struct scope scope;
    json_t *scope_gpus; /* The UUIDs of the GPUs in that scope. */
    json_t *devices;    /* The UUIDs that --devices leaves, or NULL without that option. */
    int gpus;           /* How many GPUs each job gets. */

    char *parent; /* The token of the attempt whose lease this job divides, or NULL. */

    /* Only `berth run` has these. */
    struct keeper_identity keeper;
    pid_t holder; /* A process outside the job's tree that uses the lease. */

    /* Only a batch with --dask has these. */
    struct cluster_spec cluster;
    json_t *code; /* How a machine finds the code: see client/cluster.h. */

    struct head_job head; /* Only a job that a head has delegated to this machine has this. */
};

extern const struct field batch_spec_fields[];

/* The options that some of a batch's jobs have been given since. The members are as above. */
struct revision_record {
    json_t *options, *scope_gpus, *devices;
    int gpus;
};

extern const struct field revision_fields[];

/* Returns the submission's own options in that form. The members are borrowed from the spec. */
static inline struct revision_record revision_of_spec(const struct batch_spec *spec)
{
    return (struct revision_record){spec->options, spec->scope_gpus, spec->devices, spec->gpus};
}
