/* Reads `parameters`, and puts those of the command line in their places. */
#pragma once

#include "sweepfile/node.h"

/*
 * Returns the axes of the sweep, among which are those of `given`. `section` may be NULL. Adds
 * "paths" and "types" to `agent`, if there are any.
 */
json_t *parameters_read(const struct node *section, bool in_grid, const json_t *given,
                        json_t *agent, struct error *err);
