/*
 * berthd works in iterations of one event loop. During an iteration, callbacks change jobs in
 * memory and in the store's open transaction, and queue their messages. At its end, the daemon
 * schedules, commits once, and only then sends. So nothing is acknowledged or started that a crash
 * could lose. If a commit fails, the daemon exits. The next one needs only the store and the
 * keepers' journals, and standby.h sees to it that there is a next one.
 *
 * Each struct below belongs to one folder of src/daemon, and only that folder writes its members.
 * struct job and struct jobs name the three exceptions. Calls go down this list and never up, as
 * src/layers.txt enforces. Input comes up through callbacks, and the consequences of a change come
 * up as events (see loop/loop.h).
 */
#pragma once

#include "daemon/requests/client.h"

struct daemon {
    struct server server;
    struct dispatcher dispatcher;
    struct clusters clusters;
    struct attempts attempts;
    struct keepers keepers;
    struct monitor monitor;
    struct jobs jobs;
    struct loop loop;

    struct home home;
    struct store *store;
    struct error failure; /* Why the daemon must exit, or empty. */
    bool outage;          /* That cause may pass, as a full disk does. */
    ev_prepare iteration_end;
    ev_timer sync_timer;
};

/* Creates the loop and connects the parts. Set `home` and `store` first. */
int daemon_init(struct daemon *daemon, int listener, struct error *err);

/*
 * Takes up the store's unfinished work and ends one iteration, so it fails if the store cannot be
 * written. Call it once the loop watches SIGTERM, and then run the loop.
 */
int daemon_start(struct daemon *daemon, struct error *err);
