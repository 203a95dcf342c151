/* Lets a request take several iterations. It is seen through even if its client leaves. */
#pragma once

#include "daemon/requests/client.h"

/* Returns what a handler does. It frees `state` unless it returns ANSWER_LATER. */
typedef int request_slice(void *state, const struct slice *slice, struct error *err);

/*
 * A handler may end with this, and return its result. It calls `work` now, and in each later
 * iteration until that has a result. The request and the reply last until then.
 */
int answer_in_slices(struct client *client, const json_t *request, json_t *reply,
                     request_slice *work, void *state, struct error *err);

/* Call it before the client is freed. */
void continuation_detach(struct client *client);
