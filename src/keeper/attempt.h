/* One run of a job: its process tree from the start until the last member has gone. */
#pragma once

#include <signal.h>

#include "keeper/output.h"
#include "keeper/tree.h"
#include "ledger/ledger.h"
#include "model/job.h"

struct attempt {
    json_t *order;
    pid_t leader;      /* 0 once it has been reaped, or if it never started */
    int status;        /* its wait status */
    int launch_status; /* 126 or 127 if it could not be started */
    char *message;
    enum stop stopped;
    bool suspended; /* the leader was stopped from the terminal; the keeper clears this */

    /* Steady times, or INFINITY: for the leader's SIGTERM, the others' SIGTERM, and SIGKILL. */
    double timeout_at, warn_at, kill_at;
    double active_at, cpu_seconds; /* when it was last seen to work, and its CPU time then */
    struct tree tree;
    struct output output;
};

/*
 * Takes over the order. A failure to start is an outcome like any other. `journal` may be -1.
 * `helper` is the environment entry that marks processes to spare.
 */
void attempt_start(struct attempt *attempt, json_t *order, const json_t *context, int journal,
                   const sigset_t *mask, const char *helper);

/* Asks the leader to end, and gives it the grace period. */
void attempt_stop(struct attempt *attempt, enum stop why);

/* Reaps children and acts on deadlines. Returns whether the whole tree has ended. */
bool attempt_advance(struct attempt *attempt);
double attempt_deadline(const struct attempt *attempt);

/* How long it has gone without output or CPU use, as far as calls of this can tell. */
double attempt_quiet_seconds(struct attempt *attempt);

/* Closes the log and gives the outcome, once the tree has ended. `ledger` may be NULL. */
json_t *attempt_finish(struct attempt *attempt, struct ledger *ledger);
