/*
 * The daemon's connection to a cluster's relay, which is python/berth/dask/_relay.py.
 *
 * The daemon sends these messages:
 *   plan {machine, orders, probes}  All that we want of one machine. It replaces the last plan.
 *   goodbye                         Exit, and do not start a daemon.
 *
 * An order is {token, id, stop, fresh, withdraw, timeout, submission, log_prefix, earlier_attempts,
 * known_attempts}. It has a timeout if that was changed while the job ran, the submission until the
 * machine has told us the job's id, and the last three unless it is abandoned. A probe is {batch,
 * submission}, for a dry run, where "batch" is the key of a fit.
 *
 * The relay sends these:
 *   status {problem, all_known}     These are the members of struct cluster.
 *   report {machine, host, present, jobs, probes}
 *                                   A machine has answered. Its ended attempts' logs are here.
 *   gone {machine, why, unsent}     It has left, or has failed to answer. The fresh orders with
 *                                   these tokens have not been sent to it, and never will be.
 */
#pragma once

#include "daemon/cluster/cluster.h"

/* Starts the relay unless it runs or has just failed, and sends it the plans that have changed. */
void relay_update(struct cluster *cluster);

/* A relay that is not dismissed starts a new daemon when this one ends. */
void relay_dismiss(struct cluster *cluster);
