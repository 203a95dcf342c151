#include "daemon/dispatch/sampling.h"

#include <math.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/jobs/queue.h"
#include "sched/elastic.h"

/* These are the seconds between samples. The shortest that applies is used. */
#define PERIOD_RUNNING 1.0   /* A job runs on a GPU. */
#define PERIOD_WAITING 0.25  /* A job waits for a GPU. */
#define PERIOD_CONTESTED 0.1 /* It waits for another daemon's job. */
#define PERIOD_FASTEST 0.04  /* An auto job has just started, or a job's memory is being freed. */

/* An auto job is sampled this many times in each active_lease_time_scale(). */
#define SAMPLES_PER_TIME_SCALE 20

/* Reading every job's processes is slow, so the host is measured no more often than this. */
#define HOST_SECONDS 0.5

#define PROBE_IDLE_SECONDS 20.0

static void ask(struct dispatcher *dispatcher)
{
    struct attempts *attempts = dispatcher->attempts;
    json_t *roots = json_array();
    bool any_auto = false;
    attempts_each (attempt, attempts) {
        any_auto |= attempt->active.lease.kind == LEASE_AUTO;
        if (!attempt->job->batch->parent || attempt->job->batch->kind != BATCH_RUN)
            json_array_append_new(roots, json_integer(attempt_root(attempt)));
    }
    list_each (group, &attempts->jobs->groups, struct demand_group, link)
        any_auto |= group_head(group)->demand.kind == LEASE_AUTO;
    bool with_host = any_auto && clock_steady() >= dispatcher->host_asked_at + HOST_SECONDS;
    if (with_host)
        dispatcher->host_asked_at = clock_steady();
    accounts_prepare(attempts);
    monitor_ask(attempts->monitor, roots, with_host);
}

/* Returns INFINITY if there is no GPU work. */
static double period(const struct attempts *attempts)
{
    const struct monitor *monitor = attempts->monitor;
    double seconds = INFINITY, now = clock_steady();
    attempts_each (attempt, attempts) {
        if (attempt->active.lease.kind == LEASE_AUTO) {
            double scale = active_lease_time_scale(&attempt->active, now);
            seconds = MIN(seconds, MAX(scale / SAMPLES_PER_TIME_SCALE, PERIOD_FASTEST));
        }
        if (attempt->active.lease.gpus)
            seconds = MIN(seconds, PERIOD_RUNNING);
    }
    list_each (group, &attempts->jobs->groups, struct demand_group, link)
        if (group_head(group)->demand.gpus > 0 && !attempts->jobs->paused)
            seconds = MIN(seconds, monitor->others.wanted ? PERIOD_CONTESTED : PERIOD_WAITING);
    for (int g = 0; g < monitor->machine.count; g++)
        if (attempts->accounts.gpus[g].clearing_until > 0)
            seconds = PERIOD_FASTEST;
    /* Each sample of a driver that does not work starts a new probe. */
    return isinf(seconds) || monitor->machine.driver == DRIVER_WORKING ? seconds : PERIOD_RUNNING;
}

static void on_sample_due(struct ev_loop *ev, ev_timer *timer, int events)
{
    (void)ev, (void)events;
    struct dispatcher *dispatcher = timer->data;
    struct attempts *attempts = dispatcher->attempts;
    if (isinf(period(attempts))) {
        /* Closing the driver frees its memory, and lets root reset or partition a GPU. */
        monitor_release_probe(attempts->monitor);
        return;
    }
    dispatcher->ledgers_read_at = clock_steady();
    attempts_each (attempt, attempts)
        learning_observe(&dispatcher->learning, attempt);
    monitor_want(attempts->monitor, false);
}

void sampling_plan(struct dispatcher *dispatcher)
{
    const struct monitor *monitor = dispatcher->attempts->monitor;
    if (monitor_should_ask(monitor))
        ask(dispatcher);
    double seconds = period(dispatcher->attempts);
    bool idle = isinf(seconds);
    ev_timer_stop(monitor->loop->ev, &dispatcher->sample_timer);
    if (idle && (!peer_is_open(&monitor->probe) || monitor->answered < monitor->asked))
        return;
    /* A client that keeps asking for samples must not put off the reading of the ledgers. */
    double due =
        idle ? monitor->wanted_at + PROBE_IDLE_SECONDS : dispatcher->ledgers_read_at + seconds;
    ev_timer_set(&dispatcher->sample_timer, MAX(due - clock_steady(), 0), 0);
    ev_timer_start(monitor->loop->ev, &dispatcher->sample_timer);
}

void sampling_init(struct dispatcher *dispatcher)
{
    ev_timer_init(&dispatcher->sample_timer, on_sample_due, 0, 0);
    dispatcher->sample_timer.data = dispatcher;
}
