/*
 * Reads the logs of jobs. A job's first output creates its log, so a missing log counts as empty.
 */
#pragma once

#include <sys/types.h>

#include "client/client.h"

/* Takes the next piece of a log. It returns -1 to stop the reading, which then fails. */
typedef int log_sink(const char *bytes, size_t length, void *data, struct error *err);

/* Passes on what follows `offset`, byte for byte, and moves that to the log's end. */
int log_read(const char *path, off_t *offset, log_sink *sink, void *data, struct error *err);

/*
 * Passes on the last lines, and sets `offset` to the log's end. Of a line that was redrawn after
 * carriage returns, such as a progress bar, it gives only the last state. It reads no earlier line.
 */
int log_read_tail(const char *path, int64_t lines, off_t *offset, log_sink *sink, void *data,
                  struct error *err);

/* Refuses the view of a job that ran in a terminal, and so has no log. */
int check_has_log(const json_t *job, struct error *err);

/* Adds the output of one job's latest attempt to `out`: its last lines, or all if `lines` < 0. */
int client_read_log(struct berth *client, const char *id, int64_t lines, struct buffer *out,
                    struct error *err);
