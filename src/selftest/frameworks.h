/* Checks the frameworks in the user's own Python. They start slowly, so they all run at once. */
#pragma once

#include "selftest/checks.h"

enum { FRAMEWORK_COUNT = 3 };

struct framework {
    const char *name, *title; /* such as "torch" and "PyTorch" */
    struct target *target;
    struct test_job job;
    int result; /* PASSED while the job is pending, and then the verdict */
    struct error note;
    bool needs_confirmation; /* it failed, but might fail without berth too */
};

/* Queues a job for each framework on the target, and returns without waiting. */
void frameworks_start(struct framework frameworks[FRAMEWORK_COUNT], struct target *target);

/* Waits for the framework's job, and stores the verdict in `result` and `note`. */
void framework_finish(struct framework *framework);

/* Retries a failure without the guard. It needs the whole GPU, so finish every framework first. */
void framework_confirm(struct framework *framework);
