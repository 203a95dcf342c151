/* Parses one NAME=VALUES argument into an axis of a sweep. */
#pragma once

#include "base/json.h"

#define PARAMS_MAX 1000

/* Returns why the text cannot name a parameter, as a phrase with the cure, or NULL if it can. */
const char *param_name_fault(const char *name);

/* Returns an axis, in the form that description.h gives. */
json_t *param_parse(const char *argument, struct error *err);
