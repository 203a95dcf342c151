/*
 * Users may write `last` or a --name for an id. What those stand for changes with each submission,
 * so a client asks the daemon once, and then uses the id.
 */
#pragma once

#include "client/client.h"

/* Finds the id that the text stands for. An id stands for itself, and needs no daemon. */
int client_find_id(struct berth *client, const char *text, struct label *id, struct error *err);

/* Replaces each of the first `count` texts by its id. */
int client_find_ids(struct berth *client, struct strings *texts, size_t count, struct error *err);

/* Does what client_call() does, once the request's "id" or "ids" have been replaced in that way. */
json_t *client_call_about(struct berth *client, json_t *request, struct error *err);
