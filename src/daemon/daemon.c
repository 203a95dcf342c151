#include "daemon/daemon.h"

#include "daemon/attempts/messages.h"
#include "daemon/cluster/supervision.h"
#include "daemon/dispatch/events.h"
#include "daemon/dispatch/sampling.h"
#include "daemon/loop/log.h"
#include "daemon/requests/server.h"
#include "daemon/requests/watch.h"

/* A power cut can lose only what was acknowledged within this many seconds before it. */
#define SYNC_SECONDS 0.9

static void end_iteration(struct daemon *daemon)
{
    struct loop *loop = &daemon->loop;
    if (slurm_is_over(&daemon->dispatcher.slurm, daemon->server.clients.count > 0))
        loop_stop(loop, false);
    dispatcher_handle_events(&daemon->dispatcher);
    bool changed = loop->reschedule || daemon->jobs.changed.count > 0;
    dispatcher_run(&daemon->dispatcher);
    if (changed)
        notify_foreground(&daemon->attempts);
    notify_watchers(&daemon->server);
    if (loop->stopping) {
        keepers_dismiss(&daemon->keepers);
        clusters_dismiss(&daemon->clusters);
        dispatcher_stop(&daemon->dispatcher);
    } else {
        sampling_plan(&daemon->dispatcher);
    }
    dispatcher_settle(&daemon->dispatcher);
    jobs_drop_finished(&daemon->jobs);
    dispatcher_handle_events(&daemon->dispatcher);

    if (store_commit(daemon->store, &daemon->failure) < 0) {
        daemon->outage = errno == EAGAIN;
        daemon_log("%s", daemon->failure.text);
        server_abort(&daemon->server, &daemon->failure, daemon->outage);
        ev_break(loop->ev, EVBREAK_ALL);
        return;
    }
    hooks_start(&daemon->dispatcher.hooks);
    peers_flush(loop);
    keepers_remove_stale_files(&daemon->keepers);
    if (store_needs_sync(daemon->store) && !ev_is_active(&daemon->sync_timer))
        ev_timer_again(loop->ev, &daemon->sync_timer);
    if (loop->stopping)
        ev_break(loop->ev, EVBREAK_ALL);
}

static void on_iteration_end(struct ev_loop *ev, ev_prepare *watcher, int events)
{
    (void)ev, (void)events;
    end_iteration(watcher->data);
}

static void on_sync_due(struct ev_loop *ev, ev_timer *timer, int events)
{
    (void)events;
    ev_timer_stop(ev, timer);
    store_sync(timer->data);
}

static void on_sample(void *owner, const json_t *sample)
{
    struct daemon *daemon = owner;
    accounts_reconcile(&daemon->attempts, sample);
    loop_set_reschedule(&daemon->loop, true);
    server_retry_deferred(&daemon->server);
}

static void start_watchers(struct daemon *daemon)
{
    /* The sync must come before any callback of its iteration has opened a transaction. */
    ev_timer_init(&daemon->sync_timer, on_sync_due, 0, SYNC_SECONDS);
    ev_set_priority(&daemon->sync_timer, EV_MAXPRI);
    daemon->sync_timer.data = daemon->store;
    ev_prepare_init(&daemon->iteration_end, on_iteration_end);
    daemon->iteration_end.data = daemon;
    ev_prepare_start(daemon->loop.ev, &daemon->iteration_end);
}

int daemon_init(struct daemon *daemon, int listener, struct error *err)
{
    struct loop *loop = &daemon->loop;
    /* libev's default loop would take over SIGCHLD, which the daemon ignores. */
    if (!(loop->ev = ev_loop_new(EVFLAG_NOENV)))
        return fail(err, "cannot create an event loop");
    start_watchers(daemon);

    daemon->monitor = (struct monitor){loop, on_sample, daemon};
    daemon->jobs = (struct jobs){loop, &daemon->home, daemon->store, &daemon->monitor.machine};
    daemon->keepers = (struct keepers){loop, &daemon->home, attempts_on_message, attempts_on_close,
                                       &daemon->attempts};
    daemon->clusters = (struct clusters){&daemon->jobs};
    daemon->attempts = (struct attempts){loop,
                                         &daemon->monitor.machine,
                                         &daemon->jobs,
                                         &daemon->monitor,
                                         &daemon->keepers,
                                         &daemon->clusters};
    daemon->server =
        (struct server){&daemon->jobs, &daemon->monitor, &daemon->attempts, &daemon->dispatcher};
    monitor_init(&daemon->monitor, &daemon->home, store_tag(daemon->store));
    jobs_init(&daemon->jobs);
    keepers_init(&daemon->keepers);
    clusters_init(&daemon->clusters);
    dispatcher_init(&daemon->dispatcher, &daemon->attempts);
    server_init(&daemon->server, listener);
    return 0;
}

int daemon_start(struct daemon *daemon, struct error *err)
{
    dispatcher_start(&daemon->dispatcher);
    end_iteration(daemon);
    return *daemon->failure.text ? fail(err, "%s", daemon->failure.text) : 0;
}
