/* The options whose meaning depends on when and where they were typed. */
#pragma once

#include "client/client.h"

/*
 * Returns the options in a form that always means the same: names become ids, and --start-at gets
 * its date and zone. Without a client, as on the near side of --remote, any name becomes the id 1.
 */
json_t *options_resolve(struct berth *client, const json_t *options, struct error *err);

/* Adds to a request the context in which --on-end runs, if the options have that. */
void add_hook_context(json_t *request, const struct home *home, const char *cwd);

/* Tells the user what the --start-at of resolved options has come to, if they have one. */
void mention_start(const json_t *options, json_t *notices);
