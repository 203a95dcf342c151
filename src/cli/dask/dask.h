/* Commands whose other half is in the Python package berth.dask. */
#pragma once

#include "cli/command.h"

/* Becomes Python, and calls main(settings) in a module of berth.dask. Returns only on failure. */
int dask_exec(const char *module, const json_t *settings, struct error *err);

/* `berth sweep --dask`. Returns the exit code. */
int dask_sweep(struct invocation *invocation, struct error *err);
