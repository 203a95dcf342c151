/* A machine's side of `--dask`. Its Dask worker makes these calls on behalf of a head. */
#pragma once

#include "client/client.h"

/*
 * Takes {code, archive}, and returns {copy}, the project's folder in this machine's snapshot of
 * that code's "version". If there is no such snapshot yet, it is unpacked from the file `archive`,
 * and without one `copy` is null.
 */
json_t *client_place_code(struct berth *client, const json_t *request, struct error *err);

/*
 * Takes {options, trials, origin, git, head, code}, as the head made them, and submits that job
 * with this process's scope and variables. The job runs in `copy` if the request has that, and
 * otherwise in the code's own folder. The same token in `head` always gives the same job. Without
 * a token, this is a dry run, which also looks for the job's program.
 */
json_t *client_submit_for_head(struct berth *client, const json_t *request, struct error *err);
