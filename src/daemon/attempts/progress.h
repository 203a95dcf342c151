/* Brings the signals of auto attempts to sched/progress.h, and acts on what they show. */
#pragma once

#include "daemon/attempts/attempt.h"
#include "sched/relief.h"

/* Takes a keeper's message "progress". */
void attempt_note_progress(struct attempt *attempt, const json_t *message);

/* Reads the launches of the attempts in the view, and brings their progress up to now. */
void attempts_follow_progress(const struct machine_view *view);

/* Stops the attempt that the relief names, so that it is queued again. */
void attempt_relieve(const struct relief *relief, const struct machine_view *view);

/* Adds a clause that says what sharing a GPU among `level` jobs was measured to do, if it was. */
void describe_sharing(struct buffer *out, const struct speed_curve *curve, int level);
