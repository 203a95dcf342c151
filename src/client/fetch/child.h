/* The processes that do a fetch's work. Each ends by itself once its sockets to us have closed. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/error.h"

struct child {
    pid_t pid;
    int data, control; /* our ends of the sockets that it has as descriptors 3 and 4 */
    FILE *complaints;  /* its standard error */
};

/* It gets `extra_fd` as descriptor 5, unless that is -1. A failure leaves `pid` 0. */
int child_start(struct child *child, char *const argv[], char *const env[], int extra_fd,
                struct error *err);

/* Runs a shell script with `folder` as $1, out of reach of the user's TAR_OPTIONS and locale. */
int child_start_script(struct child *child, const char *script, const char *folder, int extra_fd,
                       struct error *err);

/* Writes to `data`. It raises no SIGPIPE. On failure, returns -1 and sets errno. */
int child_send(const struct child *child, const char *bytes, size_t length);

/* Returns the start of what it has written to standard error. The caller frees the text. */
char *child_complaints(const struct child *child);

/*
 * Closes the sockets, and returns the exit code, or -1 if there is none. Unless `complaints` is
 * NULL, it gets what child_complaints() gives at the end.
 */
int child_finish(struct child *child, char **complaints);

/* Fails with the first of the complaints of a tar that exited with this code. */
int fail_as_tar(int code, const char *complaints, struct error *err);
