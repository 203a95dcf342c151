/* The daemon's own log is daemon.log, beside the store. It records faults, not ordinary work. */
#pragma once

#include "model/home.h"

/* Makes the log the daemon's standard error. */
void daemon_log_open(const struct home *home);

/* A line that repeats the previous one is left out. */
void daemon_log(const char *format, ...) PRINTF(1, 2);
