/*
 * Keeps track of the jobs that have a snapshot, so that it can be deleted with the last of them.
 * They may belong to several stores, on hosts that share the state folder.
 *
 * Each submission that runs in a snapshot has a file in its holders/jobs, which is made before the
 * daemon hears of it. Only whoever removes that folder may delete the snapshot, and rmdir() refuses
 * while there is a file in it. So no lock is needed, and a crash can only leave a snapshot behind.
 * A snapshot from an earlier release has no holders/, and is never deleted.
 */
#pragma once

#include "client/client.h"

/* Call it for a new snapshot's folder. */
int holders_create(const char *snapshot, struct error *err);

/*
 * Does what client_call() does, for a submission whose jobs run in `cwd`, which may be NULL. If
 * that lies in a snapshot, the jobs become holders of it.
 */
json_t *holders_submit(struct berth *client, const char *cwd, json_t *request, struct error *err);

/*
 * Ends the hold of a removed submission, given the folder of its logs. With `delete`, a snapshot
 * that has no other holder is deleted.
 */
int holders_release(const char *logs, bool delete, struct error *err);
