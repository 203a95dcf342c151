/*
 * What a user asks for. A request is sent and stored as the options that were typed, such as
 * "gpus=2" and "hold". So one parser serves the shell, C, Python and the store.
 */
#pragma once

#include "model/job.h"
#include "model/lease.h"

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
    bool peers, no_bind, no_guard, hold, preemptible;
    char *name;
    int priority, retries, max_parallel;
    double timeout, idle_timeout, grace;
    double start_at; /* A wall time, or 0. */
    char *on_end;
    double on_end_timeout;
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

/* What a change of an option after submission affects. See model/edit.h. */
enum edit_scope {
    EDIT_NEVER = 0,
    EDIT_RESOURCES = 1, /* The lease of a job's next attempt. */
    EDIT_LAUNCH = 2,    /* Anything else about that attempt. */
    EDIT_RUNNING = 4,   /* The attempt that is running, too. */
    EDIT_BATCH = 8,     /* The batch as a whole. */
    EDIT_ANY = EDIT_RESOURCES | EDIT_LAUNCH | EDIT_RUNNING | EDIT_BATCH,
};

struct request_option {
    const char *name;
    const char *value; /* What the help calls its value, or NULL for a switch. */
    const char *help;
    int (*set)(struct request *request, const char *value, struct error *err);
    enum edit_scope scope;
};

/* The second table is for sweeps alone. Each ends with an entry whose name is NULL. */
extern const struct request_option request_options[], objective_options[];

/* Looks up "name=value" or "name" in both tables. Returns NULL if there is no such option. */
const struct request_option *request_option_find(const char *option);

/* Whether a job starts only after another has ended. */
static inline bool request_has_dependencies(const struct request *request)
{
    return request->after_count > 0 || request->after_each.batch;
}

/* Returns the kind of lease that the request means for a job that gets this many GPUs. */
enum lease_kind request_lease_kind(const struct request *request, int gpus);

/* Reads an array of "name=value" and "name". Free the request afterwards, even on failure. */
int request_parse(struct request *request, const json_t *options, struct error *err);
void request_free(struct request *request);

/* Returns the value if the option has this name, "" for such a switch, and otherwise NULL. */
const char *option_value(const char *option, const char *name);

/* Returns the last value that an array of options has for the name, or NULL. */
const char *options_value(const json_t *options, const char *name);

/* Reads a size such as "8G", or else a fraction such as "0.25" or "1/3". */
int parse_share(const char *text, uint64_t *bytes, double *fraction, struct error *err);
