/* One NAME=VALUES argument, and the axis of a sweep that it stands for. */
#pragma once

#include "base/json.h"

#define PARAMS_MAX 1000

/* Why the text cannot name a parameter, as a phrase with the cure, or NULL if it can. */
const char *param_name_fault(const char *name);

/* Returns an axis, in the form that description.h gives. */
json_t *param_parse(const char *argument, struct error *err);
