/*
 * One run of the self-test, which has its own daemon. The user's daemon treats it like any other
 * daemon. The test's jobs therefore never enter the user's queue or history.
 */
#pragma once

#include "client/client.h"

/* The cures that many failures share. */
#define CURE_REPORT "please report this output"
#define CURE_TIME "allow longer with --timeout 5m"

/* One GPU's memory at one moment, as the test's daemon sees it. */
struct reading {
    int64_t used;    /* by NVML's count */
    int64_t foreign; /* what berth attributes to foreign processes */
    int64_t listed;  /* what NVML lists under their pids */
    bool claimed;    /* another daemon, perhaps the user's, has a claim on the GPU */
};

struct session {
    struct berth *user_client; /* used only to ask the user's daemon about the machine */
    struct berth *client;      /* for the test's own daemon */
    struct channel caller;     /* It carries each check's result, and the members of the report. */
    double deadline;           /* for the checks, leaving time to clean up */
    double step_timeout;       /* the seconds after which a step counts as hung */
    int jobs_made;
};

/* Starts the test's daemon and sets BERTH_HOME for it. Close the session even on failure. */
int session_open(struct session *session, struct error *err);

/* Ends every job, stops the daemon and removes its files. `deadline` is a clock_steady() time. */
void session_close(struct session *session, double deadline);

/* `gpu` is a GPU as `berth gpus --json` gives it. */
struct reading reading_of(const json_t *gpu);

/* Takes a fresh reading of the GPU that has this label. */
int session_read(struct session *session, const char *device, struct reading *reading,
                 struct error *err);

/* Returns the clock_steady() time at which a wait of this length ends, up to the deadline. */
double session_until(const struct session *session, double seconds);

bool session_is_late(const struct session *session);

/* Pauses between two queries to the daemon. Returns false instead if `until` has passed. */
bool pause_before(double until);
