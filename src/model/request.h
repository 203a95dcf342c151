/*
 * What a user asks for. A request is sent and stored as the options that were typed, such as
 * "gpus=2" and "hold". So one parser serves the shell, C, Python and the store.
 */
#pragma once

#include "model/job.h"

enum { REQUEST_UNSET = -1 };

/* A metric, and which way is better. `metric` is NULL if the option was not given. */
struct objective {
    char *metric;
    bool maximize;
};

struct dependency {
    struct job_id id;
    bool any_end; /* It comes from --after-any, so it is met however the job ends. */
};

struct request {
    int gpus;        /* The number of GPUs, or REQUEST_UNSET. */
    double fraction; /* A fraction of one GPU, or 0. */
    uint64_t gpu_mem;
    bool gpu_mem_auto;
    char *devices;
    int cpus; /* The number of cores, or REQUEST_UNSET. */
    uint64_t host_mem;
    bool peers, no_bind, no_guard, hold;
    char *name;
    int priority, retries, max_parallel;
    double timeout, idle_timeout, grace;
    struct dependency *after;
    size_t after_count;
    struct job_id after_each; /* Its batch is 0 without that option. */
    struct strings env;
    char *step, *rungs;
    struct objective stop_early;
    struct strings patterns, metrics_from;

    /* Only a sweep has these. */
    struct objective objective; /* That of --optimize or --rank-by. */
    bool optimize;
    char *target;
    struct strings mean_over;
    struct job_id *learn_from;
    size_t learn_from_count;
};

struct request_option {
    const char *name;
    const char *value; /* What the help calls its value, or NULL for a switch. */
    const char *help;
    int (*set)(struct request *request, const char *value, struct error *err);
};

/* The second table is for sweeps alone. Each ends with an entry whose name is NULL. */
extern const struct request_option request_options[], objective_options[];

/* Whether a job starts only after another has ended. */
static inline bool request_has_dependencies(const struct request *request)
{
    return request->after_count > 0 || request->after_each.batch;
}

/* Reads an array of "name=value" and "name". Free the request afterwards, even on failure. */
int request_parse(struct request *request, const json_t *options, struct error *err);
void request_free(struct request *request);

/* Returns the value if the option has this name, "" for such a switch, and otherwise NULL. */
const char *option_value(const char *option, const char *name);

/* Returns the last value that an array of options has for the name, or NULL. */
const char *options_value(const json_t *options, const char *name);

/* Reads a size such as "8G", or else a fraction such as "0.25" or "1/3". */
int parse_share(const char *text, uint64_t *bytes, double *fraction, struct error *err);
