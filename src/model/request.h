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
    struct job_id *after;
    size_t after_count;
    struct strings env;
    char *step, *rungs;
    struct objective stop_early;
    struct strings patterns, metrics_from;
};

struct request_option {
    const char *name;
    const char *value; /* What the help calls its value, or NULL for a switch. */
    const char *help;
    int (*set)(struct request *request, const char *value, struct error *err);
};

/* The table ends with an entry whose name is NULL. */
extern const struct request_option request_options[];

/* Reads an array of "name=value" and "name". Free the request afterwards, even on failure. */
int request_parse(struct request *request, const json_t *options, struct error *err);
void request_free(struct request *request);

/* Reads a size such as "8G", or else a fraction such as "0.25" or "1/3". */
int parse_share(const char *text, uint64_t *bytes, double *fraction, struct error *err);
