/* The checks. Each fills its note with what it found or, as an error, with the cause and the cure.
 */
#pragma once

#include "selftest/target.h"

enum result { FAILED = -1, PASSED, SKIPPED };

#define pass(note, ...) (error_set(note, false, 0, __VA_ARGS__), PASSED)
#define skip(note, ...) (error_set(note, false, 0, __VA_ARGS__), SKIPPED)

#define OUT_OF_TIME "the time ran out; " CURE_TIME
#define NOT_IDLE "the GPU is no longer idle; try again when it is"
#define CURE_WHOLE "use whole GPUs for now, and " CURE_REPORT

enum {
    SAME_JOB = 1, /* it goes on with the job of the check before it */
    EACH_GPU = 2, /* it runs on every idle GPU, and not only on the first */
};

struct check {
    const char *name;
    int (*run)(struct target *target, const struct check *check, struct error *note);
    unsigned flags;

    /* For those that fill a share: */
    const char *route, *kind, *subject;
};

/* Those that need only the driver, in order. The first learns what the others rely on. */
extern const struct check driver_checks[];

/*
 * Passes if a check may begin: there is time, the card is large enough, and it is still idle.
 * Unless the check can go on with the job that is running, the card is cleared first.
 */
int target_prepare(struct target *target, bool keep_job, struct error *note);

/* checks.c: what the driver does with no guard. */
int check_driver(struct target *target, const struct check *check, struct error *note);

/* shares.c: these have one job between them. */
int check_sizes(struct target *target, const struct check *check, struct error *note);
int check_pids(struct target *target, const struct check *check, struct error *note);
int check_share(struct target *target, const struct check *check, struct error *note);

/* leases.c */
int check_auto(struct target *target, const struct check *check, struct error *note);
int check_kill(struct target *target, const struct check *check, struct error *note);
