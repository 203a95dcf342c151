/* What each of cancel, hold, release, retry, requeue, edit and rm does to one id of a request. */
#pragma once

#include "daemon/requests/edit.h"

/* A "control" request. control.c takes it through its stages. */
struct control {
    struct server *server;
    const struct action *action;
    const json_t *request;
    json_t *reply, *additions;
    struct target *targets; /* One for each id, as they were given. */
    struct target **by_id;
    size_t count;

    size_t stage, next; /* The stage that it is in, and how many targets are through that. */
    int result;
    struct error failure;
};

struct target {
    struct control *control;
    const char *text;
    struct job_id id;
    struct batch *batch; /* NULL if lock() has not found it. */
    bool has_lock;
    bool begun; /* The action has had a slice. */
    int64_t counts[JOB_STATE_COUNT];
    struct selection selection; /* The jobs that the action is for. */
    struct map running;         /* For a retry, the numbers of those that had not ended at first. */
    struct edit *edit;          /* It is NULL unless the request has options. */
};

/* Returns what a handler does. After ANSWER_LATER, it is called again with the next slice. */
typedef int target_step(struct target *target, const struct slice *slice, struct error *err);

struct action {
    const char *name;
    int (*check)(struct target *target, struct error *err);
    bool (*act)(struct target *target, const struct slice *slice); /* It returns true when done. */
    bool queues, takes_options;
    target_step *finish;
};

/* Returns NULL if there is no such action. */
const struct action *action_find(const char *name);

/* Adds a batch's files to those that the client of an rm deletes. Takes over `folder`. */
json_t *target_list_files(const struct target *target, char *folder);
