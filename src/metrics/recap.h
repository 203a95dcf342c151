/*
 * Reads the lines that the wandb package prints. Only its "Run summary" has metrics, and those are
 * rounded copies of the last values that the job logged.
 */
#pragma once

#include "metrics/series.h"
#include "metrics/tokens.h"

/* Returns whether the line is wandb's. `in_summary` is the state, which begins as false. */
bool recap_read(bool *in_summary, const struct tokens *tokens, struct readings *readings);

/* Removes the copies from the list where a better source has the values. Returns its new length. */
size_t recap_leave_out(const struct series **series, size_t count);
