/* What the handlers of requests share. See daemon/requests/server.h for the protocol. */
#pragma once

#include "daemon/dispatch/dispatcher.h"

struct server {
    struct jobs *jobs;
    struct monitor *monitor;
    struct attempts *attempts;
    struct dispatcher *dispatcher;

    double started;
    ev_io listener;
    ev_timer accept_timer, watch_timer;
    struct list clients;
    char *program; /* If this path no longer has this inode, berth has been upgraded. */
    ino_t program_inode;
};

struct client {
    struct server *server;
    struct peer peer;
    struct link link;
    json_t *deferred; /* A request that is tried again after each sample of the GPUs. */
    uint64_t sample_needed;
    struct continuation *continuation; /* Its request that takes several iterations, or NULL. */

    json_t *watch; /* A "watch" request, which is answered when its job or batch changes. */
    double watch_since;
};

enum { ANSWER_LATER = 1 };

/* A handler fills `reply` and returns 0, or fails, or returns ANSWER_LATER. */
typedef int request_handler(struct client *client, const json_t *request, json_t *reply,
                            struct error *err);

request_handler handle_submit, handle_control, handle_pause, handle_batches, handle_jobs,
    handle_gpus, handle_why, handle_watch, handle_orders, handle_whereabouts, handle_changes,
    handle_name;

/*
 * Whether a sample that began after this request has come. If not, the handler returns
 * ANSWER_LATER, and is called again with the same request.
 */
bool client_has_sample(struct client *client);

/* Returns the launch_context for the --on-end of a submission or an edit. It may be JSON's null. */
json_t *hook_context_of(const json_t *request);

json_t *error_reply(const struct error *err);

/* Adds to the "notices" of the reply to a submission, and takes over the text. */
void reply_notice(json_t *reply, char *text);
