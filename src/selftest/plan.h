/* Which GPUs are tested, and in what order the checks run. */
#pragma once

#include "selftest/session.h"

/* Tells the caller of each result. It fails if no promise could be tried, and says why. */
int plan_run(struct session *session, struct error *err);
