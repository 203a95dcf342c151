/*
 * The self-test: berth's promises, tried on this machine's idle GPUs. The helper berth-selftest
 * does the work, with a daemon and a state folder of its own, and removes both however its caller
 * ends.
 */
#pragma once

#include "client/client.h"

#define SELFTEST_SECONDS 60.0

/* Is shown the report each time that a check has been added to it. */
typedef void selftest_watcher(const json_t *report);

/*
 * Returns the report, which docs/start/check-gpus.md describes, within `seconds`. If `cancel_fd`
 * becomes readable, the test stops early. `cancel_fd` may be -1, and `watch` NULL.
 */
json_t *selftest_run(const struct home *home, double seconds, int cancel_fd,
                     selftest_watcher *watch, struct error *err);

/* How many of the report's checks have this result: "passed", "failed" or "skipped". */
int selftest_count(const json_t *report, const char *result);
