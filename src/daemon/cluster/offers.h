/*
 * Decides which machine is sent which job. Each machine has one job of each demand group waiting in
 * its own queue, and is sent another when that one starts. So the machine's daemon decides when and
 * where a job runs, and a faster machine takes more jobs. When a group has no job left to send, a
 * machine with room takes over one that waits elsewhere.
 */
#pragma once

#include "daemon/cluster/delegation.h"

/* Takes back the waiting jobs that may no longer start, sends others, and chooses the probes. */
void offers_update(struct clusters *clusters);

/* Returns the machine on which a job must run again, as its files are there, or NULL for any. */
struct cluster_machine *offers_required_machine(const struct cluster *cluster,
                                                const struct job *job);

/*
 * Whether a revision has the higher priority, and its jobs fit wherever the other's do. A machine
 * sees only one of its jobs at a time, and would fill a second free GPU from the other. So the
 * other is kept from the machine for as long as this one has jobs for it.
 */
bool offers_outranks(const struct revision *revision, const struct revision *other);
