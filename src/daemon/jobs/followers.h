/*
 * A batch with --after-each is a follower, and the batch that it names is its leader. Each job of a
 * follower has no row, and costs nothing, until its trial has ended. It then joins the queue if
 * that trial is done, and fails otherwise.
 */
#pragma once

#include "daemon/jobs/bulk.h"

/* Tells a batch's followers of its jobs that have just ended, and of any change in its size. */
void followers_notify(struct batch *leader);

/* Call it when the batch has changed. Returns whether follower_advance() has work to do. */
bool follower_review(struct batch *batch);

/* Takes a follower some way through the trials that it has not been told of. */
void follower_advance(struct batch *batch, const struct slice *slice);

/*
 * Has a finished batch's followers take all that they need from it, as it is to be removed. Returns
 * false if the slice ended first.
 */
bool followers_detach(struct batch *leader, const struct slice *slice);

/* Call it when a follower is removed or freed. follower_review() opens it again if need be. */
void follower_close(struct batch *batch);

/* Call it when jobs of a batch are retried. It and its followers then look at their trials anew. */
void followers_rewind(struct batch *batch);

/* Call it for each of those jobs. It waits for its trial again, and its followers wait for it. */
void followers_withdraw(const struct job *retried);

/*
 * Returns the submit_order at which a follower's jobs stand in the queue, or 0 for their own. They
 * go ahead of their leader's queued trials, or they would wait for the whole sweep.
 */
uint64_t follower_place(const struct batch *batch);
