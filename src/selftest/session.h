/*
 * One run of the self-test, with a daemon of its own. To the user's daemon that is a neighbour like
 * any other, so the test's jobs never stand in the user's queue, and leave nothing in its history.
 */
#pragma once

#include "client/client.h"

/* The cures that many failures share. */
#define CURE_REPORT "please report this output"
#define CURE_TIME "allow longer with --timeout 5m"

/* One GPU at one moment, as our daemon sees it. */
struct reading {
    int64_t used;    /* by NVML's count */
    int64_t foreign; /* what berth puts down to other programs */
    int64_t listed;  /* what NVML lists under their pids */
    bool claimed;    /* another daemon, which may be the user's, has promised some of it */
};

struct session {
    struct berth *user_client; /* the user's own daemon, which is only asked about the machine */
    struct berth *client;      /* ours */
    struct channel caller;
    double deadline;     /* for the checks; some time is kept back for cleaning up */
    double step_timeout; /* the seconds after which a step counts as hung */
    int jobs_made;
};

/* Starts our daemon, and leads this process's environment to it. Close it even on failure. */
int session_open(struct session *session, struct error *err);

/* Ends every job, stops the daemon and removes its files. It waits for jobs until a steady time. */
void session_close(struct session *session, double deadline);

/* Takes a GPU as `berth gpus --json` gives it. */
struct reading reading_of(const json_t *gpu);

/* Asks the driver afresh about the GPU that has this label. */
int session_read(struct session *session, const char *device, struct reading *reading,
                 struct error *err);

/* Takes over the message: a check, or members of the report. */
void session_send(struct session *session, json_t *message);

/* The steady time at which to give up a wait of this length. */
double session_until(const struct session *session, double seconds);

bool session_is_late(const struct session *session);

/* For use in a loop that asks the daemon: pauses, or returns false if `until` has come. */
bool pause_before(double until);
