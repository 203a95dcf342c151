/* Staying with work that has been queued. */
#pragma once

#include "cli/command.h"

/* From now on, Ctrl-C leaves the work running and says how to find it again. */
void detach_on_interrupt(const struct invocation *invocation, const char *id);

struct progress {
    double started, printed_at;
    int64_t first_finished; /* before we began to watch, or -1 */
    char *why;              /* the last that was printed; the caller frees it */
};

struct progress progress_start(void);

/* Draws an answer's "counts" on standard error, and says its "why" if that is new. */
void progress_show(struct progress *progress, const json_t *answer, bool last);

/* Shows a job's or batch's progress on standard error until it ends. Returns the exit code. */
int follow_progress(struct berth *client, const char *id, struct error *err);

/* Copies a job's log to `fd`. Attempt 0 is the latest; following goes on into later ones. */
int copy_log(struct berth *client, const json_t *job, int attempt, bool follow, int fd,
             struct error *err);

/*
 * Adds the lines in a log's last `bytes`, as a terminal would leave them: without escape sequences,
 * and with only the last drawing of a progress bar. They are not yet inert.
 */
void read_log_tail(const char *path, size_t bytes, struct strings *lines);

/* Says why the first failure of a job or batch failed and, if asked, shows the end of its log. */
void explain_failure(struct berth *client, const char *id, bool with_log);
