/*
 * A keeper runs attempts, one at a time, for whichever daemon is connected to its socket. It goes
 * on when there is no daemon. A keeper is either the program berth-keeper, which the daemon reuses
 * from job to job, or the user's own `berth run`.
 *
 * The daemon sends these messages:
 *   start {struct launch_spec}  Run an attempt.
 *   stop {why, note}            End it. The keeper obeys even if it does not know the reason.
 *   timeout {seconds}           Give it this time limit from its start, or none for 0.
 *   claim {claims}              Publish these claims in place of the present ones.
 *   waiting {text}              Tell the user why the job waits.
 *   release {text}              The job will not run again, so exit.
 *   goodbye                     Do not start a daemon when the job ends.
 *
 * The keeper sends these:
 *   hello {running, features}   It is the first on each connection, with the attempt's token.
 *   metrics {metrics, rungs}    The job has printed new values.
 *   progress {steps, lines, at} An auto job's output has just advanced: see metrics/metrics.h.
 *   quiet {seconds}             The job has shown no output and no CPU use for this long.
 *   grow                        An allocation waits for the lease to grow.
 *   suspended {now}             The user has stopped or continued a waiting `berth run`.
 *   ended {outcome}             The attempt's last process has gone. If the journal has not taken
 *                               the outcome, this follows each hello again.
 */
#pragma once

#include "keeper/files.h"
#include "model/launch.h"

struct keeper_setup {
    struct keeper_files files; /* Both descriptors are -1 for `berth cap`, which has no daemon. */
    const char *helper;        /* The environment entry that marks the daemon's own processes. */

    /* Starts a daemon if none runs. If it returns -1, the keeper gives up a job that waits. */
    int (*revive)(void *data);
    void *data;

    /* In the foreground, the job shares the keeper's terminal and receives its signals. */
    bool foreground;
    json_t *context;                /* An encoded launch_context. */
    const struct launch_spec *spec; /* To run at once, or NULL. The keeper frees its members. */
    void (*tell)(const char *text); /* Shows why the job waits, or why it will never start. */
};

/*
 * Returns when there is no more to do. In the foreground, the result is the wait status that the
 * caller should end with. The signals that the keeper watches remain blocked.
 */
int keeper_run(const struct keeper_setup *setup);

/*
 * Has a foreground keeper stop its job, with SIGKILL after the grace period, and then exit. A plain
 * SIGTERM would only be passed on to the job. A keeper whose job has not started exits at once.
 */
void keeper_request_stop(pid_t keeper);

/* Raises the signal in a wait status. If the status holds an exit code, returns that instead. */
int keeper_mirror_status(int status);
