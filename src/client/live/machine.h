/* The GPUs, the jobs that have used them lately, and the queue, as a series of updates. */
#pragma once

#include "client/client.h"

struct live_machine;

/* It borrows the client. The charts show the last `window` seconds. */
struct live_machine *live_machine_create(struct berth *client, double window);
void live_machine_destroy(struct live_machine *machine);

/*
 * Returns an object with these members. The last three have only what has changed, by id.
 *
 *   whole         true if the page must forget all earlier updates
 *   now           the Unix time. Attempts count their milliseconds from 1970 too.
 *   gpus          timeline_gpus(), with the present figures of each
 *   notices       what stops the whole queue
 *   jobs          the jobs that run, or that ran within the window
 *   submissions   the batches and single jobs of the last day, or null for one that was removed
 *   whys          why submissions wait
 */
json_t *live_machine_update(struct live_machine *machine, struct error *err);
