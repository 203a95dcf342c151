/*
 * Runs berth-probe, and keeps the daemon's picture of the machine up to date from its samples.
 * Samples have rising serial numbers, so a caller can wait for one that began after some moment.
 */
#pragma once

#include "base/process.h"
#include "daemon/loop/peer.h"
#include "daemon/monitor/other_daemons.h"

struct monitor {
    struct loop *loop;
    void (*on_sample)(void *owner, const json_t *sample); /* The machine is already updated. */
    void *owner;

    struct machine machine;
    struct other_daemons others;

    struct peer probe;
    struct process process;
    bool probe_answered;              /* This probe has sent a sample, so its driver has started. */
    uint64_t wanted, asked, answered; /* The serial number of the latest sample at each stage. */
    double wanted_at, answered_at;
    bool report_wanted; /* A client waits for the next sample. */
    ev_timer deadline;
};

/* Set the first three members before calling this. */
void monitor_init(struct monitor *monitor, const struct home *home, const char *store_tag);

/* Kills the probe. */
void monitor_stop(struct monitor *monitor);

/*
 * Requests a sample that begins after now, and returns its serial number. A sample `for_report`
 * also looks for other daemons when none is known.
 */
uint64_t monitor_want(struct monitor *monitor, bool for_report);

/* Whether that sample has come, and the latest one is recent enough to place jobs by. */
bool monitor_is_fresh(struct monitor *monitor, uint64_t serial);

/* Whether a sample is wanted and the probe is free to take it. */
bool monitor_should_ask(const struct monitor *monitor);

/* Asks the probe. It takes over `roots`, the pids whose descendants are our jobs. */
void monitor_ask(struct monitor *monitor, json_t *roots, bool with_host);

/* Lets the probe exit, unless a sample is outstanding. */
void monitor_release_probe(struct monitor *monitor);

/* Updates the foreign processes of one GPU. The arguments are those of foreign_usage_update(). */
void monitor_update_foreign(struct monitor *monitor, int g, const json_t *reading,
                            uint64_t unlisted, bool pids_in_doubt);

/* Forgets the hardware faults of these GPUs, because the user has resumed them. */
void monitor_clear_faults(struct monitor *monitor, gpuset gpus);
