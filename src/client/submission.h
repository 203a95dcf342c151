/* Submits jobs and batches to the daemon. */
#pragma once

#include "client/client.h"
#include "client/snapshot.h"
#include "model/request.h"

/*
 * The options that the client handles itself. The first table is for sweeps, and the second is for
 * any queued work. Each ends with a NULL name, and `set` is unused.
 */
extern const struct request_option sweep_option_table[], queue_option_table[];

/* What another machine sends with a submission. This process has already entered the snapshot. */
struct upload {
    struct snapshot snapshot;
    json_t *trials;     /* the description of the trials, made on the sending machine */
    json_t *file;       /* what sweep_file_read() made of --file there, or NULL */
    const char *origin; /* the name under which the history knows the folder */
    json_t *git;        /* what git_describe() said there */
    bool queued;        /* set once a job depends on the snapshot */
};

struct submission {
    const json_t *options; /* an array of "name=value" and "name"; a sweep may have "file=PATH" */
    char *const *command;
    char *const *params; /* if not NULL, this is a sweep, even if the list is empty */
    const json_t *axes;  /* more parameters for a sweep: see struct sweep_options */
    const char *cwd;     /* where queued jobs run; NULL for this process's folder */
    const char *from;    /* a file of commands, in place of `command` */
    const char *keeper;  /* for `berth run`, the name of our keeper's files */
    bool foreground, dry_run;
    bool capacity;    /* a dry run counts all such jobs that fit when nothing else uses the GPUs */
    bool restartable; /* a foreground job may be stopped and restarted, as auto requires */
    pid_t holder;     /* a running process that uses a foreground lease, without the guard */
    struct upload *upload; /* or NULL */
};

/* Reads the parameters and files as client_submit() does, into the "trials" and "file" of an
 * upload. */
int submission_describe(const struct submission *submission, json_t *header, struct error *err);

/*
 * Returns the daemon's answer, which has "size", "lease", "notices" and "skipped". It has "id" if
 * anything was queued, and "at_once" and "limited_by" for a dry run. This function adds "trials",
 * the description of the trials, and "options", which include those of a sweep file.
 *
 * If the command cannot be run, errno is ENOENT or EACCES. After any other failure it is EINVAL.
 */
json_t *client_submit(struct berth *client, const struct submission *submission, struct error *err);

/* Visits the {"command", "params"} of each job that the answer to a dry run would have queued. */
int submission_each_planned(const json_t *answer, job_visitor *visit, void *data,
                            struct error *err);
