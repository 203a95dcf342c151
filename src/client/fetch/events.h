/*
 * The events of a fetch, in the order in which they come:
 *
 *   begin {id, batch}       What the user asked for, and whether that is a batch.
 *   open {id, submitted}    A job's folder follows. The two members identify the job.
 *   data {size}             That many more bytes of a tar archive of the folder.
 *   close {id, problem}     The archive is whole, unless there is a problem.
 *   notice {text}           This may come at any time.
 *   end                     No more folders follow.
 *
 * In a stream, an event is a line of JSON, and the bytes of a `data` event follow that line.
 */
#pragma once

#include <stdio.h>

#include "base/json.h"

/* `bytes` matters only for a `data` event. A sink returns -1 to stop the fetch. */
typedef int fetch_sink(const json_t *event, const char *bytes, void *data, struct error *err);

/* Its `data` is a FILE. */
fetch_sink fetch_write_event;

/* Returns the next event and replaces `bytes` with its own, or NULL if no whole event comes. */
json_t *fetch_read_event(FILE *stream, struct buffer *bytes, struct error *err);

bool event_is(const json_t *event, const char *op);
