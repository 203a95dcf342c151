/*
 * Changes to the options of work that has been submitted. A change is an option as request.h has
 * it, or "unset=NAME", which drops that option. "unset=env=NAME" drops one variable.
 */
#pragma once

#include "model/request.h"

/* Lists the options that a change may have. It begins at NULL, and returns NULL after the last. */
const struct request_option *edit_option_after(const struct request_option *option);

/* Says that an option cannot be changed, and what to do instead. Returns -1. */
int refuse_fixed_option(const struct request_option *option, struct error *err);

/* Refuses a change of an option that does not exist, or cannot be changed, or is too large. */
int changes_check(const json_t *changes, struct error *err);

/* Returns the name of the first option that is changed and has one of `scopes`, or NULL. */
const char *changes_find(const json_t *changes, unsigned scopes);

/* Whether the option with this name is set or dropped. */
bool changes_affect(const json_t *changes, const char *name);

/* Returns a new array of the changes that have one of `scopes`. */
json_t *changes_within(const json_t *changes, unsigned scopes);

/*
 * Returns the options after the changes. A change replaces the option of its name, and those that
 * size the GPU memory in another way. Only --metric and --metrics-from add to what is there.
 */
json_t *options_change(const json_t *options, const json_t *changes);

/* Returns the options with another value of --timeout, or without that option for NULL. */
json_t *options_with_timeout(const json_t *options, const char *duration);
