/* Measures what jobs have left on disk. */
#pragma once

#include "base/json.h"
#include "model/home.h"

/*
 * Returns the bytes that "logs", "job_folders" and "snapshots" take, for all hosts that share the
 * state folder. Each count stops after `seconds`, which may be INFINITY. If one did, or if a folder
 * could not be read, "complete" is false.
 */
json_t *disk_use(const struct home *home, double seconds);
