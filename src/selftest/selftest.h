/*
 * The self-test checks berth's promises on this machine's idle GPUs. The program berth-selftest
 * does the work, with its own daemon and state folder. It removes both, however its caller ends.
 */
#pragma once

#include "client/client.h"

#define SELFTEST_SECONDS 60.0

/* The watcher is called with the report each time a check is added to it. */
typedef void selftest_watcher(const json_t *report);

/*
 * Returns the report, which docs/start/check-gpus.md describes, within `seconds`. If `cancel_fd`
 * becomes readable, the test stops early. `cancel_fd` may be -1, and `watch` NULL.
 */
json_t *selftest_run(const struct home *home, double seconds, int cancel_fd,
                     selftest_watcher *watch, struct error *err);

/* Counts the report's checks that have this result: "passed", "failed" or "skipped". */
int selftest_count(const json_t *report, const char *result);
