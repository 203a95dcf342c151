/* Keeps the table of sched/durations.h in the store, so that a new daemon orders jobs as well. */
#pragma once

#include "daemon/attempts/attempt.h"

void attempts_load_durations(struct attempts *attempts);

/* Counts an attempt that has ended. Among many quick jobs, only some cause a save. */
void attempts_note_duration(struct attempt *attempt);

/* Writes the table if it has changed since the last save. */
void attempts_save_durations(struct attempts *attempts);
