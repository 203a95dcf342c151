/* Handing work to the daemon. */
#pragma once

#include "client/client.h"
#include "model/request.h"

/* The options that shape a submission on the client's side. Ends with a NULL name; `set` is unused.
 */
extern const struct request_option sweep_option_table[];

struct submission {
    const json_t *options; /* "name=value" and "name", of the request's and of sweep_option_table */
    char *const *command;
    char *const *params; /* makes it a sweep, even if it is empty */
    const char *from;    /* a file of commands, in place of `command` */
    const char *keeper;  /* the name of our post, which makes it a `berth run` */
    bool foreground, dry_run;
    bool restartable; /* in the foreground: it can be ended and begun again, as auto requires */
    pid_t holder;     /* in the foreground: a running process that will use the lease, unguarded */
};

/*
 * Returns the daemon's answer: id (unless there is nothing to run), size, lease, notices, skipped,
 * and for a dry run at_once and limited_by. To that it adds "trials", the description.
 * If the command cannot be run, errno is ENOENT or EACCES; after any other failure it is EINVAL.
 */
json_t *client_submit(struct berth *client, const struct submission *submission, struct error *err);
