/*
 * The stored form of a batch. It has "format", and then one of:
 *
 *   {"command": [WORD...]}                                              one job
 *   {"lines": [LINE...]}                                                a shell command each
 *   {"command", "axes": [AXIS...], "pass"?, "max_trials"?, "seed"?}     a sweep
 *
 * The trials of a sweep are the product of its axes. An axis is one of:
 *
 *   {"names": [NAME], "formula": TEXT}
 *   {"names": [NAME...], "values": [VALUE...]}     row after row; null leaves a parameter out
 *
 * Any change to the trial that a description and an index give needs a new format.
 */
#pragma once

#include "base/json.h"

#define DESCRIPTION_FORMAT 1

/* These two take their own references to the arrays. */

static inline json_t *axis_of_formula(json_t *names, const char *formula)
{
    json_t *axis = json_object();
    put(axis, "names", json_incref(names));
    put_text(axis, "formula", formula);
    return axis;
}

static inline json_t *axis_of_values(json_t *names, json_t *values)
{
    json_t *axis = json_object();
    put(axis, "names", json_incref(names));
    put(axis, "values", json_incref(values));
    return axis;
}
