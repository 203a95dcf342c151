/* The checks. Each writes its finding to `note`. A failure's note gives the cause and the cure. */
#pragma once

#include "selftest/target.h"

enum result { FAILED = -1, PASSED, SKIPPED };

#define pass(note, ...) (error_set(note, false, 0, __VA_ARGS__), PASSED)
#define skip(note, ...) (error_set(note, false, 0, __VA_ARGS__), SKIPPED)

#define OUT_OF_TIME "the time ran out; " CURE_TIME
#define NOT_IDLE "the GPU is no longer idle; try again when it is"
#define CURE_WHOLE "use whole GPUs for now, and " CURE_REPORT

enum {
    SAME_JOB = 1, /* it reuses the job of the previous check */
    EACH_GPU = 2, /* it runs on every idle GPU, and not only on the first */
};

struct check {
    const char *name;
    int (*run)(struct target *target, const struct check *check, struct error *note);
    unsigned flags;

    /* Only check_share() uses these. */
    const char *route, *kind, *subject;
};

/* The checks that need only the driver, in order. The first measures what the others rely on. */
extern const struct check driver_checks[];

/*
 * Returns PASSED if a check may begin: there is time left, and the GPU is large enough and still
 * idle. It first ends the running job and waits for its memory, unless `keep_job` is set.
 */
int target_prepare(struct target *target, bool keep_job, struct error *note);

/* checks.c. This check tests the driver without the guard. */
int check_driver(struct target *target, const struct check *check, struct error *note);

/* shares.c. These checks share one job. */
int check_sizes(struct target *target, const struct check *check, struct error *note);
int check_pids(struct target *target, const struct check *check, struct error *note);
int check_share(struct target *target, const struct check *check, struct error *note);

/* leases.c */
int check_auto(struct target *target, const struct check *check, struct error *note);
int check_kill(struct target *target, const struct check *check, struct error *note);
