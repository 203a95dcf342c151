/*
 * Requests from libberth. Each is {"op", "protocol", ...} and gets one answer, which is
 * {"error", "refused"} on failure. "status" and "stop" are answered whatever the protocol, so that
 * any berth can replace any daemon.
 */
#pragma once

#include "daemon/job.h"
#include "daemon/peer.h"

enum { ANSWER_LATER = 1 };

struct client {
    struct server *server;
    struct peer peer;
    struct link link;
    json_t *parked; /* a request that waits for a sample of the GPUs */
    uint64_t sample_needed;

    json_t *watch; /* a "watch" request, which is answered when its job or batch changes */
    double watch_since;
};

struct server {
    struct daemon *daemon;
    ev_io listener;
    ev_timer accept_again, watch_timer;
    struct list clients;
    char *program;
    ino_t program_inode;
};

/* Fills `reply` and returns 0, or fails, or returns ANSWER_LATER. */
typedef int request_handler(struct daemon *daemon, struct client *client, const json_t *request,
                            json_t *reply, struct error *err);

request_handler handle_submit, handle_control, handle_pause, handle_batches, handle_jobs,
    handle_gpus, handle_why, handle_watch;

/* Whether the request has waited for a new sample. If not, return ANSWER_LATER, and it will. */
bool client_has_sample(struct daemon *daemon, struct client *client);

json_t *error_reply(const struct error *err);

void server_start(struct daemon *daemon, int listener);

/* Whether any request waits for a sample, and trying those again once it has come. */
bool server_has_parked(const struct daemon *daemon);
void server_resume(struct daemon *daemon);

/* Tells every client that this turn's work was not stored. */
void server_abort(struct daemon *daemon, const struct error *err);

/* In watch.c: answers the watchers whose jobs have changed. */
void watchers_notify(struct daemon *daemon);

/* In views.c and why.c. */
enum job_state overall_state(const int64_t counts[JOB_STATE_COUNT]);
json_t *view_counts(const int64_t counts[JOB_STATE_COUNT]);
json_t *view_job(struct daemon *daemon, struct job *job);

/* Adds why the job is as it is. Returns a number that changes only when the cause does. */
uint64_t explain_job(struct daemon *daemon, struct job *job, struct buffer *out);

/* The same for the first queued or held job of a batch. Returns 0 if it has none. */
uint64_t explain_waiting(struct daemon *daemon, struct batch *batch, struct buffer *out);

/* Tells each `berth run` that waits, or never will start, why. */
void explain_to_keepers(struct daemon *daemon);
