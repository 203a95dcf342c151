/*
 * A batch with --after-each is a follower, and the batch that it names is its leader. Each job of a
 * follower has no row, and costs nothing, until its trial has ended. It then joins the queue if
 * that trial is done, and fails otherwise.
 */
#pragma once

#include "daemon/jobs/bulk.h"

/* Tells a batch's followers of its jobs that have just ended, and of any change in its size. */
void followers_notify(struct batch *leader);

/* Takes a follower some way through the trials that ended before it was opened. */
void follower_advance(struct batch *batch);

/* Has a finished batch's followers take all that they need from it, as it is to be removed. */
void followers_detach(struct batch *leader);

/* Call it when a follower is removed or freed. follower_advance() opens it again if need be. */
void follower_close(struct batch *batch);

/* Call it after trials were retried, so that jobs that have not started wait for them again. */
void followers_withdraw(struct batch *leader, int64_t number);

/* Call it before jobs of a follower are retried, so that they wait for their trials anew. */
void follower_prepare_retry(struct batch *batch, struct selection selection);

/*
 * Returns the submit_order at which a follower's jobs stand in the queue, or 0 for their own. They
 * go ahead of their leader's queued trials, or they would wait for the whole sweep.
 */
uint64_t follower_place(const struct batch *batch);
