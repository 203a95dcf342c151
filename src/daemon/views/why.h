/*
 * Says in words why a job waits, or what has become of it. Each function also returns a number
 * that changes only when the cause does. That is 0 for a wait too brief to be worth telling.
 */
#pragma once

#include "daemon/attempts/attempt.h"

uint64_t explain_job(struct buffer *out, const struct attempts *attempts, struct batch *batch,
                     int64_t number);

/* Explains the batch's first queued job, or else its first held one. Returns 0 with neither. */
uint64_t explain_waiting(struct buffer *out, const struct attempts *attempts, struct batch *batch);
