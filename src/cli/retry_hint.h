#pragma once

#include "client/client.h"

/* Prints the `berth retry` lines that would give more GPU memory or time to the jobs that lacked
 * it. */
void suggest_retries(struct berth *client, const char *id);
