/* Follows queued work by its progress or its logs. */
#pragma once

#include "cli/command.h"

/*
 * After this call, Ctrl-C leaves the work running and prints how to follow it again. Slurm's
 * SIGTERM ends the work, and the command follows it to that end.
 */
void detach_on_interrupt(const struct invocation *invocation, const char *id);

struct progress {
    double started, printed_at;
    int64_t finished_at_start; /* how many jobs had finished when we began to watch, or -1 */
    bool warned;
    struct label best; /* the id of the last trial that was named as the best */
    char *why;         /* the last reason that was printed; the caller frees it */
};

struct progress progress_start(void);

/* Draws an answer's "counts" on standard error, and prints its "why" if that has changed. */
void progress_show(struct progress *progress, const json_t *answer, bool last);

/* Waits for a job or batch, and prints only why it failed. Returns the exit code. */
int wait_quietly(struct berth *client, const char *id, struct error *err);

/* Shows a job's or batch's progress on standard error until it ends. Returns the exit code. */
int follow_progress(struct berth *client, const char *id, struct error *err);

struct log_copy {
    int fd;
    int64_t attempt; /* 0 means the latest, and `follow` then continues into later attempts. */
    struct optional_int tail; /* If present, it begins so many lines before the end. */
    bool follow;
    bool mid_line; /* The last byte that it has copied was no newline. */
};

/* Copies the log of one of a job's attempts. */
int copy_log(struct berth *client, const json_t *job, struct log_copy *copy, struct error *err);

/* Copies any one log as it is now. */
int copy_log_file(const char *path, struct log_copy *copy, struct error *err);

/*
 * Adds the lines in the last `bytes` of a log, as a terminal would show them. Escape sequences are
 * dropped, and only the last state of a progress bar is kept. Other control characters remain, so
 * the caller must still escape them.
 */
void read_log_tail(const char *path, size_t bytes, struct strings *lines);

/* Prints why the first failed job of `id` failed. `with_log` also prints the end of its log. */
void explain_failure(struct berth *client, const char *id, bool with_log);
