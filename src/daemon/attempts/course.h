/*
 * Records from the samples how much of each of its GPUs an attempt uses over time. model/curves.h
 * describes the files. An attempt that ends within its first second has none, and costs nothing.
 */
#pragma once

#include "daemon/attempts/attempt.h"

/* Call it in each sample, for each GPU of the lease. `peak` is the ledger's, or 0. */
void course_note_memory(struct attempt *attempt, int g, uint64_t used, uint64_t peak);

/* Completes the sample with the load of the GPUs, and writes the points that are due. */
void courses_record(struct attempts *attempts);

/* Writes what remains of an attempt's courses, and forgets them. */
void course_close(struct attempt *attempt);
