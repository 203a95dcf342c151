/* What the live page asks about the one job that the query's "id" names. */
#pragma once

#include "client/client.h"

json_t *answer_origin(struct berth *client, const json_t *query, struct error *err);

/*
 * Returns the job's "state", "message", "command" and count of "attempts". It adds the "size" of
 * the log of the query's "attempt", or else of the latest. Unless the query has that size already,
 * it adds the "lines" of the log's last "bytes".
 */
json_t *answer_log(struct berth *client, const json_t *query, struct error *err);
