/*
 * How large a job's options may be. These limits are for new options only, and request_parse()
 * knows nothing of them, as it must also read whatever an earlier release has stored.
 */
#pragma once

#include "base/json.h"

/* Refuses options, or changes to them, that are too long or too many. */
int options_check_limits(const json_t *options, struct error *err);
