/*
 * A keeper runs attempts, one at a time, for whichever daemon is connected to its post, and goes on
 * when there is none. It is either berth-keeper, which the daemon reuses from job to job, or the
 * user's own `berth run`.
 *
 *   daemon: start (see order.h), stop {why}, claim {claims}, waiting {text}, release {text},
 * goodbye keeper: hello {running}, on each connection; metrics {metrics, rungs}; quiet {seconds};
 * grow; suspended {now}; ended {outcome}
 */
#pragma once

#include "keeper/post.h"

struct keeper_setup {
    struct post post;          /* both descriptors are -1 for `berth cap`, which has no daemon */
    const char *helper;        /* the environment entry that marks this daemon's own processes */
    int (*revive)(void *data); /* starts a daemon if none runs; -1 gives up on a job that waits */
    void *data;

    /* In the foreground, the job shares our terminal and takes our signals. */
    bool foreground;
    json_t *context;
    json_t *order;                  /* to run at once, or NULL */
    void (*tell)(const char *text); /* shows why the job waits, or will never start */
};

/*
 * Returns when there is no more to do. In the foreground, that is with the wait status that the
 * caller should end with. It leaves the signals that it watches blocked.
 */
int keeper_run(const struct keeper_setup *setup);

/* Ends the calling process as one with this wait status did. Returns its exit code, if it has one.
 */
int keeper_mirror_status(int status);
