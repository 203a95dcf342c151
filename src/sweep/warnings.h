/*
 * Warns of a submission that berth accepts, and that probably does not mean what it says. Each
 * function adds lines to the array `notices`. A line begins with "warning: ", and names the cure.
 */
#pragma once

#include "base/json.h"

/* Checks one NAME=VALUES argument of a sweep that trials_describe_sweep() has accepted. */
void warn_of_param(const char *argument, json_t *notices);

/*
 * Checks the commands of a description that trials_create() has accepted. `inherited` lists the
 * further placeholders that --after-each gives, or is NULL.
 */
void warn_of_commands(const json_t *description, const json_t *inherited, json_t *notices);

/* Checks each env=NAME=VALUE among the options of a submission or an edit. */
void warn_of_variables(const json_t *options, json_t *notices);

/* The rest is for this folder alone. */

/* Takes over the text. It adds no line twice, and leaves out all but the first few. */
void add_warning(json_t *notices, char *text);
