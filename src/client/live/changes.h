/* Keeps up with the daemon's jobs. daemon/requests/changes.c describes the replies. */
#pragma once

#include "client/client.h"

struct change_feed {
    struct berth *client;
    const char *batch;    /* the id of the one batch to follow, or NULL for all */
    char *const *members; /* The jobs' views have only these, and their "history". */
    json_t *cursor;
};

/*
 * Returns the next page of changes. The first reply always says that some were "missed". A caller
 * that reads every job after that reply, and then goes on with the feed, misses nothing.
 */
json_t *change_feed_next(struct change_feed *feed, struct error *err);

/* Returns an array of a batch's jobs after the first `after`. It may be shorter than `limit`. */
json_t *change_feed_list(const struct change_feed *feed, const char *batch, int64_t after,
                         int64_t limit, struct error *err);

void change_feed_free(struct change_feed *feed);
