/*
 * What the two ends of `--dask` share. The daemon that keeps the batch is the head. It delegates
 * each job to a machine, whose own daemon runs it as a single job.
 */
#pragma once

#include "base/record.h"

/* How to reach a Dask scheduler. Batches with the same one share a connection. */
struct cluster_spec {
    char *address;
    json_t *tls;        /* The absolute paths of "tls_ca_file", "tls_cert" and "tls_key". */
    char *python;       /* The Python that has Dask. */
    struct strings env; /* The submitter's variables that matter to that Python. */
    double timeout;     /* A machine that is silent for this long loses its jobs. */
};

extern const struct field cluster_spec_fields[];

/* Returns a hash of the whole spec, which is never 0. */
uint64_t cluster_key(const struct cluster_spec *spec);

/* What a machine knows of the head's job for which it runs a job of its own. */
struct head_job {
    char *store; /* The tag of the head's store. */
    char *job;   /* The id there. */
    char *token; /* It names this one delegation of that job, and is NULL in a dry run. */
    char *cwd;   /* Where the job runs on the machine. */
    int earlier_attempts;
    json_t *earlier_metrics, *earlier_curves;
    uint64_t history_key;
    int backlog; /* About this many more such jobs will follow on this machine. */
};

extern const struct field head_job_fields[];

/* Returns the nonce under which a machine stores the job that a token names. */
int64_t token_nonce(const char *token);

/* Returns those of a batch's options that a machine applies. The head applies the others. */
json_t *options_for_machine(const json_t *options);

/*
 * Adds the arguments that make `python` call main(settings) in a module of berth.dask. If it cannot
 * import that module, it writes a line that says why to `error_fd`, and exits with 2.
 */
void dask_command(const char *python, const char *module, const json_t *settings, int error_fd,
                  struct strings *argv);
