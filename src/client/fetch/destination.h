/*
 * The folder that receives one job's files. They are unpacked into a hidden folder inside it, and
 * take their places only when all have come.
 */
#pragma once

#include "base/json.h"

/* Archives leave out this name, and destinations unpack under it. */
#define PARTIAL_NAME ".berth-partial"

/*
 * `job` is an `open` event. This refuses a folder that holds anything but an earlier copy of the
 * same job, and waits for any other fetch into the folder to end.
 */
struct destination *destination_open(const char *path, const json_t *job, struct error *err);

/* Takes the next bytes of the archive. */
int destination_write(struct destination *destination, const char *bytes, size_t length,
                      struct error *err);

/* Puts the files in their places. It adds a notice for each of the user's that it has to rename. */
int destination_commit(struct destination *destination, struct strings *notices, struct error *err);

/* Discards whatever was not committed. It accepts NULL. */
void destination_close(struct destination *destination);
