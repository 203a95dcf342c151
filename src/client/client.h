/* The inside of libberth, which the command line uses too. */
#pragma once

#include "base/channel.h"
#include "model/home.h"
#include "model/job.h"
#include "model/scope.h"

struct berth {
    struct home home;
    struct channel channel;
};

struct berth *client_create(struct error *err);
void client_destroy(struct berth *client);

/* Connects if a daemon is running, and returns whether one is. */
bool client_try_connect(struct berth *client);

/* Connects, and starts the daemon if need be. Any number of clients may do so at once. */
int client_connect(struct berth *client, struct error *err);

/* Refuses a BERTH_SIMULATE that the simulated driver cannot read. */
int check_simulation(const struct home *home, struct error *err);

/*
 * Takes over the request, and returns the answer. If the daemon dies meanwhile, the request goes
 * to a new one with "again" set, unless it has "once".
 */
json_t *client_call(struct berth *client, json_t *request, struct error *err);

/* What this process may use. Free it with scope_free(). */
void scope_capture(struct scope *scope);

/* This process's variables and setting, for a job. A queued job leaves behind any lease of ours. */
json_t *context_capture(const struct home *home, const char *queued_in);

/* A visitor returns -1 to fail the walk. */
typedef int job_visitor(json_t *view, void *data, struct error *err);

/* Visits each job that an id names. */
int client_each_job(struct berth *client, const char *id, job_visitor *visit, void *data,
                    struct error *err);

/* Visits each submission that is unfinished or ended after `since`: a lone job, or a batch. */
int client_each_submission(struct berth *client, double since, job_visitor *visit, void *data,
                           struct error *err);

/* The same, with each batch's jobs in its place. */
int client_every_job(struct berth *client, double since, job_visitor *visit, void *data,
                     struct error *err);

static inline bool view_is_batch(const json_t *view)
{
    return get(view, "counts") != NULL;
}

static inline bool view_is_final(const json_t *view)
{
    return job_state_is_final(job_state_named(get_text(view, "state")));
}

/* The job that an id names or, for a whole batch, the batch. */
json_t *client_show(struct berth *client, const char *id, struct error *err);
json_t *client_why(struct berth *client, const char *id, struct error *err);

/* {"gpus", "driver", "paused"} */
json_t *client_gpus(struct berth *client, struct error *err);

/* `action` is cancel, hold, release, retry or rm. The answer's "changed" counts jobs for each id.
 */
json_t *client_control(struct berth *client, const char *action, char *const *ids, bool only_failed,
                       struct error *err);

/* Forgets jobs and batches, and deletes their logs. If any id is refused, none is removed. */
int client_remove(struct berth *client, char *const *ids, bool with_folders, struct error *err);

/* `age` is a duration such as "30d". Returns the number of submissions that it removed. */
int client_remove_older_than(struct berth *client, const char *age, bool with_folders,
                             struct error *err);

/*
 * Pauses or resumes the GPUs in a list such as "2,3", or the whole queue if `devices` is NULL.
 * Returns 1 if the whole queue is paused afterwards, and 0 if it is not.
 */
int client_set_paused(struct berth *client, bool paused, const char *devices, struct error *err);

/* Waits for a job or batch, for `seconds` (INFINITY) at most. Answers {"finished", "counts"}. */
json_t *client_wait(struct berth *client, const char *id, bool unless_held, double seconds,
                    struct error *err);

static inline bool counts_are_clean(const json_t *counts)
{
    return get_int(counts, "failed") + get_int(counts, "cancelled") == 0;
}
