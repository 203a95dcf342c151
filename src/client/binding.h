/* The private calls behind Python's Client. They may change in any version. */
#pragma once

#include "berth.h"
#include "client/client.h"

#pragma GCC visibility push(default)

/*
 * Returns the options of each command as JSON: {"submit": {NAME: VALUE}, "sweep": ..., "edit":
 * ...}. VALUE is the placeholder in the help, such as "TIME", or null for a switch. The caller
 * frees it.
 */
char *berth_private_options(void);

/*
 * Submits a JSON request with "options", and "command" or "from". It may also have "cwd" and
 * "dry_run". A sweep has "params", which are words to parse, or "grid", which maps each name to an
 * array of literal values or to the text of a formula. With the option "file=PATH", these may be
 * empty and "command" may be missing.
 *
 * Returns the answer of client_submit() as JSON, which the caller frees. For a dry run, its "jobs"
 * lists the first of the planned jobs.
 */
char *berth_private_submit(struct berth *client, const char *request, struct berth_error *error);

/* Does what client_edit() does for one id, and returns its "notices" as JSON. */
char *berth_private_edit(struct berth *client, const char *action, const char *id,
                         const char *const *options, struct berth_error *error);

/*
 * Serves a Dask worker that runs jobs for a head. The JSON request's "op" is "place-code" or
 * "submit-for-head", as in client/for_head.h, or else names a request to the daemon.
 */
char *berth_private_for_head(struct berth *client, const char *request, struct berth_error *error);

#pragma GCC visibility pop

/* These do the work of the two calls that take a JSON request. */
json_t *binding_submit(struct berth *client, const char *request_text, struct error *err);
json_t *binding_for_head(struct berth *client, const char *request_text, struct error *err);
