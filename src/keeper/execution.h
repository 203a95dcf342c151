/* The keeper's side of an attempt: its process tree, from the start until the last process ends. */
#pragma once

#include <signal.h>

#include "keeper/output.h"
#include "keeper/termination.h"
#include "ledger/ledger.h"
#include "model/attempt.h"

struct execution {
    struct launch_spec spec;
    struct outcome outcome; /* execution_finish() completes it. */
    pid_t leader;           /* 0 once it has been reaped, or if it never started. */
    int status;             /* The leader's wait status. */
    bool suspended;         /* The leader was stopped from the terminal. The keeper clears this. */

    double boot_time; /* When the machine booted, by the clock as it was set at the start. */

    /* These are steady times, or INFINITY. */
    double started;
    double timeout_at;   /* The job is stopped. */
    double terminate_at; /* The processes whose turn has come get SIGTERM. */
    double kill_at;      /* Every process gets SIGKILL. */

    double active_at;   /* When the job was last seen to work. */
    double cpu_seconds; /* Its CPU time at that moment. */
    struct tree tree;
    struct termination termination;
    char *leftover; /* The name of a process that outlived the command and was ended, or NULL. */
    struct output output;
};

/* Takes over the spec. Processes that have the environment entry `helper` are not the job's. */
void execution_init(struct execution *execution, struct launch_spec spec, const char *helper);

/* Starts the leader. A failure to start is an outcome like any other. `journal` may be -1. */
void execution_start(struct execution *execution, const struct launch_context *context, int journal,
                     const sigset_t *mask);

/* Records that the attempt cannot start, in place of execution_start(). */
void execution_refuse(struct execution *execution, const char *cause);

/* Begins to send SIGTERM down the tree, and starts the grace period. A `note` explains `why`. */
void execution_stop(struct execution *execution, enum stop why, const char *note);

/*
 * Replaces the time limit, which counts from the start. That does not revive a job that is ending.
 */
void execution_set_timeout(struct execution *execution, double seconds);

/* Reaps children and acts on deadlines. Returns whether the whole tree has ended. */
bool execution_advance(struct execution *execution);
double execution_deadline(const struct execution *execution);

/* Returns how long the job has shown no output and no CPU use. Each call takes one sample. */
double execution_quiet_seconds(struct execution *execution);

/*
 * Call this once the tree has ended. It closes the log, frees the execution and returns the
 * outcome, which the caller frees. `ledger` may be NULL.
 */
struct outcome execution_finish(struct execution *execution, struct ledger *ledger);
