#include "daemon/allocation.h"
#include "daemon/growth.h"
#include "daemon/keepers.h"
#include "daemon/monitor.h"
#include "daemon/server.h"

/* A power cut takes no more than this of what was acknowledged. */
#define SYNC_SECONDS 0.9

void schedule(struct daemon *daemon)
{
    allocation_tend(daemon);
    batches_settle(daemon);
    if (!daemon->reschedule || daemon->stopping)
        return;
    growth_tend(daemon);
    dispatch(daemon);
    batches_settle(daemon);
    daemon->reschedule = false;
}

void turn_end(struct daemon *daemon)
{
    struct ev_loop *loop = daemon->loop;
    bool changed = daemon->reschedule || daemon->touched.count > 0;
    schedule(daemon);
    if (changed)
        explain_to_keepers(daemon);
    watchers_notify(daemon);
    if (daemon->stopping)
        keepers_dismiss(daemon);
    else
        monitor_plan(daemon);
    batches_settle(daemon);
    batches_drop_spent(daemon);

    if (store_commit(daemon->store, &daemon->failure) < 0) {
        daemon_log("%s", daemon->failure.text);
        server_abort(daemon, &daemon->failure);
        ev_break(loop, EVBREAK_ALL);
        return;
    }
    peers_flush(daemon);
    keepers_clear_away(daemon);
    if (store_needs_sync(daemon->store) && !ev_is_active(&daemon->sync_timer))
        ev_timer_again(loop, &daemon->sync_timer);
    if (daemon->stopping)
        ev_break(loop, EVBREAK_ALL);
}

static void on_turn_end(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    (void)loop, (void)events;
    turn_end(watcher->data);
}

static void sync_store(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    ev_timer_stop(loop, timer);
    store_sync(((struct daemon *)timer->data)->store);
}

void turn_wake(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    ev_timer_stop(loop, timer);
}

void turn_start(struct daemon *daemon)
{
    ev_prepare_init(&daemon->turn_watcher, on_turn_end);
    ev_timer_init(&daemon->spent_timer, turn_wake, 0, 1);
    ev_timer_init(&daemon->sync_timer, sync_store, 0, SYNC_SECONDS);
    ev_set_priority(&daemon->sync_timer, EV_MAXPRI); /* before this turn opens a transaction */
    daemon->turn_watcher.data = daemon->sync_timer.data = daemon;
    ev_prepare_start(daemon->loop, &daemon->turn_watcher);
}
