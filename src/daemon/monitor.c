#include "daemon/monitor.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "daemon/growth.h"
#include "daemon/keepers.h"
#include "daemon/neighbours.h"
#include "daemon/queue.h"
#include "daemon/run.h"
#include "daemon/server.h"
#include "sched/elastic.h"

/* Seconds between samples. An auto job is watched closely while it is young. */
#define PERIOD_SLOWEST 1.0
#define PERIOD_WAITING 0.25
#define PERIOD_CONTESTED 0.1
#define PERIOD_FASTEST 0.04
#define PERIOD_HOST 0.5

#define FRESH_SECONDS 1.5
#define PROBE_IDLE_SECONDS 20.0

/* Without persistence mode, a large machine's driver takes half a minute to start. */
#define FIRST_DEADLINE 90.0
#define LATER_DEADLINE 10.0

#define CLEARING_SECONDS 5.0
#define CLEARING_SLACK (64 * MIB)

static void update_clearing(struct daemon *daemon)
{
    struct monitor *monitor = daemon->monitor;
    for (int g = 0; g < daemon->machine.count; g++) {
        struct gpu_watch *watch = &monitor->gpus[g];
        if (monitor->answered >= watch->sample_needed &&
            (daemon->machine.states[g].foreign.unnamed <= watch->clear_level ||
             monitor->answered_at >= watch->clearing_until))
            watch->clearing_until = 0;
    }
}

static void take_sample(struct monitor *monitor, const json_t *sample)
{
    struct daemon *daemon = monitor->daemon;
    ev_timer_stop(daemon->loop, &monitor->deadline);
    monitor->answered = monitor->asked;
    monitor->answered_at = clock_steady();
    machine_update(&daemon->machine, sample);
    accounts_reconcile(daemon, sample);
    update_clearing(daemon);
    daemon->reschedule = true;
    server_resume(daemon);
}

static void take_failure(struct monitor *monitor, const char *problem)
{
    json_t *sample = json_object(), *driver = json_object();
    put_bool(driver, "installed", true);
    put_text(driver, "problem", problem);
    put(sample, "driver", driver);
    daemon_log("%s", problem);
    take_sample(monitor, sample);
    json_decref(sample);
}

static void on_sample(void *owner, json_t *sample)
{
    struct monitor *monitor = owner;
    monitor->probe_answered = true;
    take_sample(monitor, sample);
    /* Only a new process can find that a driver has been installed or mended. */
    if (monitor->daemon->machine.driver != DRIVER_WORKING)
        peer_hang_up(&monitor->probe);
}

static void on_probe_gone(void *owner)
{
    struct monitor *monitor = owner;
    if (monitor->answered < monitor->asked)
        take_failure(monitor, "the NVIDIA driver crashed berth's probe; see what nvidia-smi says");
}

static void on_deadline(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct monitor *monitor = timer->data;
    process_signal(&monitor->process, SIGKILL);
    peer_close(&monitor->probe);
    take_failure(monitor, "the NVIDIA driver does not answer; if nvidia-smi hangs too, reboot");
}

static int start_probe(struct monitor *monitor, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(err, "cannot create a socket");
    char *argv[] = {installed_path("berth-probe"), NULL};
    pid_t pid = spawn_helper(argv, environ, STDERR_FILENO, &ends[1], 1, err);
    free(argv[0]);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return -1;
    }
    process_read(pid, &monitor->process);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    monitor->probe_answered = false;
    peer_open(&monitor->probe, monitor->daemon, ends[0], 0);
    return 0;
}

static double deadline_seconds(const struct monitor *monitor)
{
    double seconds = monitor->probe_answered ? LATER_DEADLINE : FIRST_DEADLINE;
    const char *given = getenv("BERTH_DRIVER_TIMEOUT");
    if (given)
        parse_duration("BERTH_DRIVER_TIMEOUT", given, &seconds, NULL);
    return seconds;
}

static void ask(struct daemon *daemon)
{
    struct monitor *monitor = daemon->monitor;
    struct error err;
    monitor->asked = monitor->wanted;
    if (!peer_is_open(&monitor->probe) && start_probe(monitor, &err) < 0) {
        take_failure(monitor, err.text);
        return;
    }
    json_t *request = message_create("sample"), *keepers = json_array();
    bool any_auto = false;
    list_each (run, &daemon->runs, struct run, link) {
        any_auto |= run->active.lease.kind == LEASE_AUTO;
        if (!run->job->batch->parent)
            json_array_append_new(keepers, json_integer(run_root(run)));
    }
    list_each (lane, &daemon->lanes, struct lane, link)
        any_auto |= lane_head(lane)->demand.kind == LEASE_AUTO;
    /* With none known, only a report needs the news: a grant looks for claims by itself. */
    if (daemon->neighbours->count > 0 || server_has_parked(daemon))
        neighbours_refresh(daemon);
    put(request, "keepers", keepers);
    put(request, "neighbours", neighbours_pids(daemon));
    if (any_auto && clock_steady() >= monitor->host_asked_at + PERIOD_HOST) {
        monitor->host_asked_at = clock_steady();
        put_bool(request, "host", true);
    }
    accounts_mark(daemon);
    peer_send(&monitor->probe, request);
    channel_flush(
        &monitor->probe.channel); /* it promises nothing, so it need not await the commit */
    ev_now_update(daemon->loop);
    ev_timer_set(&monitor->deadline, deadline_seconds(monitor), 0);
    ev_timer_start(daemon->loop, &monitor->deadline);
}

uint64_t monitor_want(struct daemon *daemon)
{
    daemon->monitor->wanted_at = clock_steady();
    return daemon->monitor->wanted = daemon->monitor->asked + 1;
}

bool monitor_is_fresh(struct daemon *daemon, uint64_t serial)
{
    struct monitor *monitor = daemon->monitor;
    bool recent = monitor->answered > 0 && clock_steady() < monitor->answered_at + FRESH_SECONDS;
    if (!recent && monitor->answered == monitor->asked)
        monitor_want(daemon);
    return recent && monitor->answered >= serial;
}

void monitor_await_memory(struct daemon *daemon, gpuset gpus)
{
    gpuset_each (g, gpus) {
        struct gpu_watch *watch = &daemon->monitor->gpus[g];
        if (watch->clearing_until == 0)
            watch->clear_level = daemon->machine.states[g].foreign.unnamed + CLEARING_SLACK;
        watch->clearing_until = clock_steady() + CLEARING_SECONDS;
        watch->sample_needed = monitor_want(daemon);
    }
}

/* INFINITY if there is no GPU work. */
static double period(struct daemon *daemon)
{
    double seconds = INFINITY, now = clock_steady();
    list_each (run, &daemon->runs, struct run, link)
        if (run->active.lease.kind == LEASE_AUTO)
            seconds =
                MIN(seconds, MAX(active_lease_time_scale(&run->active, now) / 20, PERIOD_FASTEST));
        else if (run->active.lease.gpus)
            seconds = MIN(seconds, PERIOD_SLOWEST);
    list_each (lane, &daemon->lanes, struct lane, link)
        if (lane_head(lane)->demand.gpus > 0 && !daemon->paused)
            seconds = MIN(seconds, daemon->neighbours->wanted ? PERIOD_CONTESTED : PERIOD_WAITING);
    for (int g = 0; g < daemon->machine.count; g++)
        if (daemon->monitor->gpus[g].clearing_until > 0)
            seconds = PERIOD_FASTEST;
    return isinf(seconds)                             ? seconds
           : daemon->machine.driver == DRIVER_WORKING ? MIN(seconds, PERIOD_SLOWEST)
                                                      : PERIOD_SLOWEST;
}

static void on_tick(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct monitor *monitor = timer->data;
    struct daemon *daemon = monitor->daemon;
    if (isinf(period(daemon))) {
        /* Letting go of the driver frees its memory, and lets root reset or cut up a GPU. */
        if (monitor->answered == monitor->wanted)
            peer_close(&monitor->probe);
        return;
    }
    list_each (run, &daemon->runs, struct run, link)
        growth_observe(daemon, run);
    monitor_want(daemon);
}

void monitor_plan(struct daemon *daemon)
{
    struct monitor *monitor = daemon->monitor;
    if (monitor->wanted > monitor->asked && monitor->answered == monitor->asked &&
        !(peer_is_open(&monitor->probe) && monitor->probe.hanging_up))
        ask(daemon);
    double seconds = period(daemon);
    bool idle = isinf(seconds);
    ev_timer_stop(daemon->loop, &monitor->tick);
    if (idle && (!peer_is_open(&monitor->probe) || monitor->answered < monitor->asked))
        return;
    double due = monitor->wanted_at + (idle ? PROBE_IDLE_SECONDS : seconds);
    ev_timer_set(&monitor->tick, MAX(due - clock_steady(), 0), 0);
    ev_timer_start(daemon->loop, &monitor->tick);
}

void monitor_start(struct daemon *daemon)
{
    struct monitor *monitor = daemon->monitor = xcalloc(1, sizeof *monitor);
    monitor->daemon = daemon;
    monitor->probe =
        (struct peer){.owner = monitor, .on_message = on_sample, .on_close = on_probe_gone};
    ev_timer_init(&monitor->tick, on_tick, 0, 0);
    ev_timer_init(&monitor->deadline, on_deadline, 0, 0);
    monitor->tick.data = monitor->deadline.data = monitor;
}

void monitor_stop(struct daemon *daemon)
{
    if (peer_is_open(&daemon->monitor->probe))
        process_signal(&daemon->monitor->process, SIGKILL);
    peer_close(&daemon->monitor->probe);
}
