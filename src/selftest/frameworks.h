/* The checks of the frameworks in the user's own Python. They are slow to start, so all run at
 * once. */
#pragma once

#include "selftest/checks.h"

enum { FRAMEWORK_COUNT = 3 };

struct framework {
    const char *name, *title; /* "torch" and "PyTorch" */
    struct target *target;
    struct test_job job;
    int result; /* with the note, if there is no job */
    struct error note;
    bool needs_confirmation; /* it failed, but may fail without berth too */
};

/* Queues a job for each on the target, and returns without waiting for any. */
void frameworks_start(struct framework frameworks[FRAMEWORK_COUNT], struct target *target);

/* Waits for its job, and leaves the verdict in `result` and `note`. */
void framework_finish(struct framework *framework);

/* Finds out whether a failure is berth's. Call it once all have finished, as it needs the whole
 * GPU. */
void framework_confirm(struct framework *framework);
