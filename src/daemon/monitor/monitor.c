#include "daemon/monitor/monitor.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "daemon/loop/log.h"

/* No job is placed by a sample that is older than this. */
#define FRESH_SECONDS 1.5

/* The probe must answer within these seconds. A large machine's driver can take 30 to start. */
#define FIRST_DEADLINE 90.0
#define LATER_DEADLINE 10.0

static void take_sample(struct monitor *monitor, const json_t *sample)
{
    ev_timer_stop(monitor->loop->ev, &monitor->deadline);
    monitor->answered = monitor->asked;
    monitor->answered_at = clock_steady();
    machine_update(&monitor->machine, sample);
    monitor->on_sample(monitor->owner, sample);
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

static void on_probe_message(void *owner, json_t *sample)
{
    struct monitor *monitor = owner;
    monitor->probe_answered = true;
    take_sample(monitor, sample);
    /* Only a new process can find that a driver has been installed or mended. */
    if (monitor->machine.driver != DRIVER_WORKING)
        peer_hang_up(&monitor->probe);
}

static void on_probe_gone(void *owner)
{
    struct monitor *monitor = owner;
    if (monitor->answered < monitor->asked)
        take_failure(monitor, "the NVIDIA driver crashed berth's probe; see what nvidia-smi says");
}

static void on_deadline(struct ev_loop *ev, ev_timer *timer, int events)
{
    (void)ev, (void)events;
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
    peer_open(&monitor->probe, monitor->loop, ends[0], 0);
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

bool monitor_should_ask(const struct monitor *monitor)
{
    return monitor->wanted > monitor->asked && monitor->answered == monitor->asked &&
           !(peer_is_open(&monitor->probe) && monitor->probe.hanging_up);
}

void monitor_ask(struct monitor *monitor, json_t *roots, bool with_host)
{
    struct error err;
    bool for_report = monitor->report_wanted;
    monitor->report_wanted = false;
    monitor->asked = monitor->wanted;
    if (!peer_is_open(&monitor->probe) && start_probe(monitor, &err) < 0) {
        json_decref(roots);
        take_failure(monitor, err.text);
        return;
    }
    /* Starting a job reads the claims anyway, so only a report needs to look for new daemons. */
    if (monitor->others.count > 0 || for_report)
        other_daemons_refresh(&monitor->others);
    json_t *request = message_create("sample");
    put(request, "keepers", roots);
    put(request, "neighbours", other_daemons_pids(&monitor->others));
    put_bool(request, "host", with_host);
    peer_send(&monitor->probe, request);
    /* The request changes nothing, so it need not wait for the commit. */
    channel_flush(&monitor->probe.channel);
    ev_now_update(monitor->loop->ev);
    ev_timer_set(&monitor->deadline, deadline_seconds(monitor), 0);
    ev_timer_start(monitor->loop->ev, &monitor->deadline);
}

uint64_t monitor_want(struct monitor *monitor, bool for_report)
{
    monitor->report_wanted |= for_report;
    monitor->wanted_at = clock_steady();
    return monitor->wanted = monitor->asked + 1;
}

bool monitor_is_fresh(struct monitor *monitor, uint64_t serial)
{
    bool recent = monitor->answered > 0 && clock_steady() < monitor->answered_at + FRESH_SECONDS;
    if (!recent && monitor->answered == monitor->asked)
        monitor_want(monitor, false);
    return recent && monitor->answered >= serial;
}

void monitor_release_probe(struct monitor *monitor)
{
    if (monitor->answered == monitor->wanted)
        peer_close(&monitor->probe);
}

void monitor_update_foreign(struct monitor *monitor, int g, const json_t *reading,
                            uint64_t unlisted, bool pids_in_doubt)
{
    foreign_usage_update(&monitor->machine.states[g].foreign, reading, unlisted, pids_in_doubt);
}

void monitor_clear_faults(struct monitor *monitor, gpuset gpus)
{
    gpuset_each (g, gpus & monitor->machine.present)
        monitor->machine.states[g].xid = 0;
    if (monitor->machine.driver != DRIVER_UNASKED)
        monitor_want(monitor, false);
}

void monitor_init(struct monitor *monitor, const struct home *home, const char *store_tag)
{
    other_daemons_init(&monitor->others, &monitor->machine, home, store_tag);
    monitor->probe =
        (struct peer){.owner = monitor, .on_message = on_probe_message, .on_close = on_probe_gone};
    ev_timer_init(&monitor->deadline, on_deadline, 0, 0);
    monitor->deadline.data = monitor;
}

void monitor_stop(struct monitor *monitor)
{
    if (peer_is_open(&monitor->probe))
        process_signal(&monitor->process, SIGKILL);
    peer_close(&monitor->probe);
}
