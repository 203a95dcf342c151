/*
 * berthd works in turns. Events change jobs in memory and in the store's open transaction, and
 * queue their messages. At the end of the turn it schedules, commits once, and only then sends, so
 * nothing is acknowledged or started that a crash could forget. If a commit fails, it exits: the
 * store and the keepers' journals are all that the next daemon needs.
 */
#pragma once

#include <ev.h>

#include "base/list.h"
#include "base/map.h"
#include "machine/machine.h"
#include "model/home.h"
#include "sched/durations.h"
#include "store/store.h"

struct daemon {
    struct home home;
    struct ev_loop *loop;
    struct store *store;
    struct machine machine;
    struct monitor *monitor;
    struct neighbours *neighbours;
    struct server *server;
    struct allocation *allocation; /* NULL outside Slurm */
    double started;

    struct map batches;  /* by id: all that are unfinished, and those opened in this turn */
    struct list touched; /* batches to settle before the turn ends */
    struct list spent;   /* finished batches, to drop when it ends */
    struct list lanes;
    struct map lanes_by_key;
    struct map families;
    struct durations durations;

    struct list runs;
    struct list idle_keepers;
    struct list waiting_keepers; /* of `berth run`, whose job has yet to start */
    struct strings spent_posts;  /* of keepers that have gone */
    struct list unsent;          /* peers with messages for the end of the turn */
    int last_port;

    bool paused;
    gpuset paused_gpus;

    bool reschedule; /* something has changed that may let a job start or grow */
    bool stopping;
    bool replaced;        /* its program has been upgraded, so the next client starts the new one */
    struct error failure; /* why it must exit, if it must */
    ev_prepare turn_watcher;
    ev_timer sync_timer, keeper_timer, spent_timer, trouble_timer;
    struct error trouble;
};

/* Starts ending each turn of the loop as above. */
void turn_start(struct daemon *daemon);
void turn_end(struct daemon *daemon);

/* For a timer whose only purpose is that a turn should end. */
void turn_wake(struct ev_loop *loop, ev_timer *timer, int events);

/* Draws the consequences of the turn so far: settles batches, tends leases and starts jobs. */
void schedule(struct daemon *daemon);

/* Takes up the store's unfinished work, and the keepers that still run it. */
void recover(struct daemon *daemon);

/* Starts every job that can start. */
void dispatch(struct daemon *daemon);

struct run;

/* The scheduler's picture of the machine or, for jobs inside `parent`, of its lease. */
void world_build(struct daemon *daemon, const struct run *parent, struct machine_view *view);
void world_free(struct machine_view *view);

/* Makes the daemon's own log its standard error. A line like the last one is left out. */
void daemon_log_open(const struct home *home);
void daemon_log(const char *format, ...) PRINTF(1, 2);
