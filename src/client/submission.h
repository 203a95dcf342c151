/* Handing work to the daemon. */
#pragma once

#include "client/client.h"
#include "client/snapshot.h"
#include "model/request.h"

/*
 * The options that the client acts on: those of a sweep, and those of any queued work. Each table
 * ends with a NULL name; `set` is unused.
 */
extern const struct request_option sweep_option_table[], queue_option_table[];

/* What another machine sends with a submission. The process works in the snapshot already. */
struct upload {
    struct snapshot snapshot;
    json_t *trials;     /* the description, made where the files that it names are */
    const char *origin; /* the folder's name in history */
    bool queued;        /* set once a job depends on the snapshot */
};

struct submission {
    const json_t *options; /* "name=value" and "name", of the request's and the client's */
    char *const *command;
    char *const *params; /* makes it a sweep, even if it is empty */
    const json_t *axes;  /* more parameters for a sweep: see struct sweep_options */
    const char *cwd;     /* where queued jobs run; NULL for this process's folder */
    const char *from;    /* a file of commands, in place of `command` */
    const char *keeper;  /* the name of our post, which makes it a `berth run` */
    bool foreground, dry_run;
    bool restartable; /* in the foreground: it can be ended and begun again, as auto requires */
    pid_t holder;     /* in the foreground: a running process that will use the lease, unguarded */
    struct upload *upload; /* or NULL */
};

/* Reads the parameters and files into a description of the trials, as client_submit() does. */
json_t *submission_describe(const struct submission *submission, struct error *err);

/*
 * Returns the daemon's answer: id (unless there is nothing to run), size, lease, notices, skipped,
 * and for a dry run at_once and limited_by. To that it adds "trials", the description.
 * If the command cannot be run, errno is ENOENT or EACCES; after any other failure it is EINVAL.
 */
json_t *client_submit(struct berth *client, const struct submission *submission, struct error *err);

/* Visits the {"command", "params"} of each job that the answer to a dry run would have queued. */
int submission_each_planned(const json_t *answer, job_visitor *visit, void *data,
                            struct error *err);
