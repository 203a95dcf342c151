/* The requests that give work other options. */
#pragma once

#include "client/client.h"

/*
 * Does what client_control() does for the actions edit, retry and requeue. `options` is an array of
 * changes, as model/edit.h has them. For a retry it may also have "failed" and "reason=REASON,...".
 * The answer has "notices" for the user.
 */
json_t *client_edit(struct berth *client, const char *action, char *const *ids,
                    const json_t *options, struct error *err);
