/* Translates one of W&B's parameters into an axis. */
#pragma once

#include "sweepfile/node.h"

/*
 * `name` is the parameter's flat name. If the text of a value hides its type, this adds the value
 * to `types`, which is that member of the description's "agent".
 */
json_t *distribution_read(const struct entry *parameter, const char *name, bool in_grid,
                          json_t *types, struct error *err);
