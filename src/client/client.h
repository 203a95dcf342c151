/*
 * The internal interface of libberth, which the command line uses too.
 *
 * A view is the public JSON of a job or batch, as `berth show --json` prints it. A submission is
 * either a single job or a whole batch.
 */
#pragma once

#include "base/channel.h"
#include "model/home.h"
#include "model/job.h"
#include "model/scope.h"

struct berth {
    struct home home;
    struct channel channel;
    bool has_connected, has_watched;
    bool in_outage; /* The last call failed for a cause that may pass, such as a full disk. */
    void (*on_outage)(const char *cause); /* See client_call(). It may be NULL. */
};

struct berth *client_create(struct error *err);
void client_destroy(struct berth *client);

/* Connects if a daemon is running, and returns whether one is. */
bool client_try_connect(struct berth *client);

/* Connects, and starts the daemon if none is running. Many clients may do this at once. */
int client_connect(struct berth *client, struct error *err);

/* Keeps a daemon from starting by itself at the end of an outage. */
void client_end_standby(struct berth *client);

/* Refuses a BERTH_SIMULATE that the simulated driver cannot parse. */
int check_simulation(const struct home *home, struct error *err);

/*
 * Takes ownership of the request, and returns the answer. If the daemon dies before it answers, the
 * request is sent to a new daemon with "again" set. A request that has "once" set fails instead.
 *
 * A "watch" waits out an outage that begins after the client has connected. If its time runs out
 * first, its answer is empty. A client that has `on_outage` is told of the cause instead, and waits
 * without a limit, in its first watch and in every call after that.
 */
json_t *client_call(struct berth *client, json_t *request, struct error *err);

/* Passes a reply on, unless it is {"error", "refused"}. That one is freed, and fills `err`. */
json_t *unless_error(json_t *reply, struct error *err);

/* Reads which GPUs, cores and memory this process may use. Free the scope with scope_free(). */
void scope_capture(struct scope *scope);

/*
 * Returns what a job inherits from this process. `queued_in` is the folder that a queued job runs
 * in, or NULL for a job that runs in the foreground. A queued job also gets our umask, niceness and
 * resource limits, and does not inherit our guard.
 */
json_t *context_capture(const struct home *home, const char *queued_in);

/* A visitor returns -1 to stop the iteration, which then fails. */
typedef int job_visitor(json_t *view, void *data, struct error *err);

/* Visits each view in the pages of a request, from its "after" on, and takes ownership of it. */
int client_walk_pages(struct berth *client, json_t *request, job_visitor *visit, void *data,
                      struct error *err);

/* Visits each job that an id names. */
int client_each_job(struct berth *client, const char *id, job_visitor *visit, void *data,
                    struct error *err);

/* Visits each submission that is unfinished, or that ended after `since`. */
int client_each_submission(struct berth *client, double since, job_visitor *visit, void *data,
                           struct error *err);

/* Like client_each_submission(), but visits the jobs of each batch in place of the batch. */
int client_every_job(struct berth *client, double since, job_visitor *visit, void *data,
                     struct error *err);

/* Adds the id of each unfinished submission. */
int client_list_unfinished(struct berth *client, struct strings *ids, struct error *err);

static inline bool view_is_batch(const json_t *view)
{
    return get(view, "counts") != NULL;
}

static inline struct job_id view_id(const json_t *view)
{
    struct job_id id = {0};
    job_id_parse(get_text(view, "id"), &id, NULL);
    return id;
}

/* `states` is a set such as JOB_STATES_FINAL. */
static inline bool view_is_in(const json_t *view, unsigned states)
{
    return job_state_in(job_state_named(get_text(view, "state")), states);
}

/* Adds up the "counts" of a batch or an answer over a set of states. */
int64_t counts_in(const json_t *counts, unsigned states);

static inline bool counts_are_clean(const json_t *counts)
{
    return counts_in(counts, JOB_STATES_UNSUCCESSFUL) == 0;
}

/* Returns the view of the job or batch that an id names. */
json_t *client_show(struct berth *client, const char *id, struct error *err);
json_t *client_why(struct berth *client, const char *id, struct error *err);

/* Returns the folder of a submission's logs, which the caller frees, or NULL on any failure. */
char *client_log_folder(struct berth *client, const char *id);

/* Returns {"gpus", "driver", "paused"}. */
json_t *client_gpus(struct berth *client, struct error *err);

/*
 * `action` is cancel, hold, release or rm. The answer counts the jobs that "changed" for each id.
 */
json_t *client_control(struct berth *client, const char *action, char *const *ids,
                       struct error *err);

/*
 * These are its two halves, for a caller that adds to the request. Sending takes ownership of that.
 */
json_t *control_request(const char *action, char *const *ids);
json_t *control_send(struct berth *client, json_t *request, struct error *err);

/*
 * Forgets jobs and batches, and deletes their logs. If any id is refused, none is removed. With
 * their folders goes each snapshot of theirs that no other job has.
 */
int client_remove(struct berth *client, char *const *ids, bool with_folders, struct error *err);

/* `age` is a duration such as "30d". Returns the number of submissions that it removed. */
int client_remove_older_than(struct berth *client, const char *age, bool with_folders,
                             struct error *err);

/*
 * Pauses or resumes the GPUs in a list such as "2,3", or the whole queue if `devices` is NULL.
 * Returns 1 if the whole queue is paused afterwards, and 0 if it is not.
 */
int client_set_paused(struct berth *client, bool paused, const char *devices, struct error *err);

/*
 * Waits for a job or batch for at most `seconds`, which may be INFINITY. Returns {"finished",
 * "counts", "halted", "sweep"}. It returns early, with "halted" set, if the work cannot finish
 * until the user releases the halted sweep whose id is in "sweep".
 */
json_t *client_wait(struct berth *client, const char *id, bool unless_held, double seconds,
                    struct error *err);

/* Returns whether an answer of client_wait() reports a failure, a cancellation or a halt. */
static inline bool answer_is_failure(const json_t *answer)
{
    return get_bool(answer, "halted") || !counts_are_clean(get(answer, "counts"));
}
