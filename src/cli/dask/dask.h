/* These commands do part of their work in the Python package berth.dask. */
#pragma once

#include "cli/command.h"

/* Executes Python to call main(settings) in a module of berth.dask. Returns only on failure. */
int dask_exec(const char *module, const json_t *settings, struct error *err);

/* Runs `berth sweep --dask`. Returns the exit code, or -1 on failure. */
int dask_sweep(struct invocation *invocation, struct error *err);
