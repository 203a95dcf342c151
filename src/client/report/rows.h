/*
 * The trials, settings and batches of a page, as its scripts read them. The caller releases each.
 */
#pragma once

#include "client/report/layout.h"

/* A trial's "attempts" and "curves" are left to the caller. */
json_t *describe_trial(const struct layout *layout, const json_t *job);
json_t *describe_setting(const struct layout *layout, const json_t *group);

/* Returns what a user needs to run a job again: its command, folder, commit and machine. */
json_t *describe_origin(const json_t *job);

/* `batches` has views by id. */
json_t *describe_batches(json_t *batches);

/* Returns how many points each of so many curves may have, so that a page stays small. */
size_t points_per_curve(size_t curves);

/* Turns a curve of client_curves() into [step, value, step, value, ...], with both of its ends. */
json_t *describe_curve(const json_t *points, size_t most);
