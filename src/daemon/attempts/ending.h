/* Ends an attempt whose processes have all gone. Each function frees the attempt and its lease. */
#pragma once

#include "daemon/attempts/attempt.h"

/* Gives the job its next state, and posts EVENT_ATTEMPT_ENDED. */
void attempt_end(struct attempt *attempt, const struct outcome *outcome);

/* The same for an outcome as the keeper wrote it. If that cannot be read, the attempt is lost. */
void attempt_end_encoded(struct attempt *attempt, const json_t *encoded);

/* The same for an attempt whose outcome is unknown. `cause` is shown to the user. */
void attempt_end_lost(struct attempt *attempt, const char *cause);

/* Erases an attempt that its keeper never began. The job is queued again, or cancelled. */
void attempt_undo(struct attempt *attempt);
