/* Chooses jobs by their state, their reason for failure and their name. */
#pragma once

#include "client/client.h"

/* A job must match one value of each kind that was given. A zeroed struct matches every job. */
struct job_filter {
    unsigned states, reasons; /* Each has a bit for each value. */
    json_t *names;            /* The names are its keys. */
};

/* `kind` is "state", "reason" or "name", and `values` is a list with commas. */
int job_filter_add(struct job_filter *filter, const char *kind, const char *values,
                   struct error *err);

/* Adds options such as "state=failed". The list ends with NULL, or is NULL. */
int job_filter_add_options(struct job_filter *filter, const char *const *options,
                           struct error *err);
void job_filter_free(struct job_filter *filter);

/* Visits the matching jobs of an id. For NULL, it looks in all that client_every_job() would. */
int client_each_match(struct berth *client, const char *id, double since,
                      const struct job_filter *filter, job_visitor *visit, void *data,
                      struct error *err);

/* Does what client_each_submission() does, for those that have one of the filter's names. */
int client_each_named(struct berth *client, double since, const struct job_filter *filter,
                      job_visitor *visit, void *data, struct error *err);
