/* Reads files that have one trial in each row. The readers return an axis: see description.h. */
#pragma once

#include "base/json.h"
#include "sweep/input.h"

bool table_is_json(const struct input *input);

json_t *table_from_json(const struct input *input, struct error *err);
json_t *table_from_csv(const struct input *input, struct error *err);
