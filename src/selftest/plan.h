/* Decides which checks run on which GPUs, and in what order. */
#pragma once

#include "selftest/session.h"

/* Runs the checks and sends each result to the caller. It fails if no promise could be tested. */
int plan_run(struct session *session, struct error *err);
