/* Puts pages together from the files that are installed in berth's "report" folder. */
#pragma once

#include "base/json.h"

/*
 * Adds the file with this name to `page`. In it, {{data}} stands for the JSON of `data`, and any
 * other {{name}} for the file of that name, which is filled in the same way.
 */
int template_fill(struct buffer *page, const char *name, const json_t *data, struct error *err);
