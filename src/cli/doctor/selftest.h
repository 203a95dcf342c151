/* Runs `berth doctor --test`, and prints each check as it finishes. */
#pragma once

#include "cli/command.h"

/* Returns the exit code, or -1 with the error filled. */
int show_selftest(const struct invocation *invocation, struct error *err);
