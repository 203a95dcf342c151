/* Keeps the picture of the machine fresh for as long as there is GPU work, and no longer. */
#pragma once

#include "base/process.h"
#include "daemon/contexts.h"
#include "daemon/peer.h"

struct gpu_watch {
    uint64_t escaped;       /* held by jobs whose lease is elsewhere */
    uint64_t peer_contexts; /* held by jobs that have it as a peer */
    bool pids_in_doubt;     /* the driver lists nothing under some job that holds memory there */

    /* After a job ends, the GPU takes no other until its memory is back, or until this time. */
    double clearing_until;
    uint64_t clear_level;   /* the unexplained memory that it must fall to */
    uint64_t sample_needed; /* in a sample at least this new */

    struct context_watch contexts;
};

struct monitor {
    struct daemon *daemon;
    struct peer probe;
    struct process process;
    bool probe_answered;              /* its first answer may take a minute */
    uint64_t asked, answered, wanted; /* serial numbers of samples */
    double answered_at, wanted_at, host_asked_at;
    ev_timer tick, deadline;

    struct gpu_watch gpus[MAX_GPUS];
    struct host host;
    double idle_seconds, idle_measured_at;
    cpu_set_t idle_cpus; /* those that idle_seconds sums */
};

void monitor_start(struct daemon *daemon);
void monitor_stop(struct daemon *daemon);

/* Asks for a sample that begins after now, and returns its serial number. */
uint64_t monitor_want(struct daemon *daemon);

/* Whether that sample has come, and the latest is recent enough to place jobs by. */
bool monitor_is_fresh(struct daemon *daemon, uint64_t serial);

void monitor_await_memory(struct daemon *daemon, gpuset gpus);

/* At the end of a turn: asks for what is wanted, and sets the time of the next look. */
void monitor_plan(struct daemon *daemon);

/* In accounts.c: what the ledgers say, just before a sample, and what both say, after it. */
void accounts_mark(struct daemon *daemon);
void accounts_reconcile(struct daemon *daemon, const json_t *sample);
