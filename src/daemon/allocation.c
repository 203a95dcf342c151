#include "daemon/allocation.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "daemon/run.h"
#include "daemon/server.h"

#define WATCH_SECONDS 0.2

/* After the last job, clients that follow the work get this long to read how it ended. */
#define FAREWELL_SECONDS 5.0

struct allocation {
    struct process anchor; /* the youngest as of the last search; its pid is 0 if there was none */
    bool ending;
    double leave_at;
    ev_timer timer;
};

static volatile sig_atomic_t last_sender, last_sender_is_root;

/* A step's slurmstepd sets its title to "slurmstepd: [JOB.STEP]". */
static bool is_step(const struct process *process, const char *job)
{
    if (!streq(process->name, "slurmstepd"))
        return false;
    char path[64], title[256];
    snprintf(path, sizeof path, "/proc/%d/cmdline", process->pid);
    const char *rest =
        read_short_file(path, title, sizeof title) < 0 ? NULL : skip_prefix(title, "slurmstepd: [");
    return rest && (rest = skip_prefix(rest, job)) && *rest == '.';
}

/* salloc learns the job's id after it has started, so only its child's environment tells. */
static bool is_salloc(const struct process *process, const char *job, const struct process *all,
                      size_t count)
{
    if (!streq(process->name, "salloc"))
        return false;
    char *entry = xasprintf("SLURM_JOB_ID=%s", job);
    bool found = false;
    for (size_t i = 0; i < count && !found; i++)
        found = all[i].parent == process->pid && process_has_variable(all[i].pid, entry);
    free(entry);
    return found;
}

static struct process youngest_anchor(const char *job)
{
    size_t count;
    struct process *all = process_list(&count), youngest = {0};
    for (const struct process *each = all; each < all + count; each++)
        if (!each->zombie && each->birth >= youngest.birth &&
            (is_step(each, job) || is_salloc(each, job, all, count)))
            youngest = *each;
    free(all);
    return youngest;
}

/*
 * The mark holds a time, as a process's birth: the next daemon needs an anchor that is younger.
 * It is 0 while the allocation lives, and missing if no anchor was ever seen.
 */
static char *mark_path(const struct home *home)
{
    return xasprintf("%s/allocation-%s", home->runtime, boot_id());
}

static void write_mark(const struct home *home, uint64_t birth)
{
    char *path = mark_path(home);
    struct error err;
    int fd = create_file(path, O_TRUNC, &err);
    if (fd < 0)
        daemon_log("%s", err.text);
    else
        dprintf(fd, "%" PRIu64 "\n", birth);
    close_fd(&fd);
    free(path);
}

static int refuse_as_ended(const struct home *home, struct error *err)
{
    return refuse(err,
                  "Slurm job %s has ended on this node; carry on in a new allocation, where "
                  "'berth sweep --skip-done' leaves out what is done",
                  home->allocation);
}

int allocation_check(const struct home *home, struct error *err)
{
    if (!home->allocation)
        return 0;
    char *path = mark_path(home), mark[32];
    bool ended = read_short_file(path, mark, sizeof mark) == 0 &&
                 youngest_anchor(home->allocation).birth <= strtoull(mark, NULL, 10);
    free(path);
    return ended ? refuse_as_ended(home, err) : 0;
}

static bool is_ending(const struct daemon *daemon)
{
    return daemon->allocation && daemon->allocation->ending;
}

int allocation_admit(const struct daemon *daemon, struct error *err)
{
    return is_ending(daemon) ? refuse_as_ended(&daemon->home, err) : 0;
}

static void begin_ending(struct daemon *daemon)
{
    daemon_log("Slurm job %s is ending, and its work with it", daemon->home.allocation);
    daemon->allocation->ending = true;
    daemon->allocation->leave_at = INFINITY;
    list_each (run, &daemon->runs, struct run, link)
        run_stop(daemon, run, STOP_INTERRUPT);
    daemon->reschedule = true;
}

/* Slurm grants a grace after its signal. The steps that live through it are as good as gone. */
bool allocation_take_signal(struct daemon *daemon)
{
    struct process sender;
    pid_t pid = last_sender;
    last_sender = 0;
    if (!daemon->allocation || !pid)
        return false;
    if (process_read(pid, &sender) == 0 ? !is_step(&sender, daemon->home.allocation)
                                        : !last_sender_is_root || geteuid() == 0)
        return false;
    struct process anchor = youngest_anchor(daemon->home.allocation);
    if (anchor.pid)
        write_mark(&daemon->home, anchor.birth);
    if (!is_ending(daemon))
        begin_ending(daemon);
    return true;
}

/* This goes on to the end, since a job that has a retry left comes back to the queue. */
void allocation_tend(struct daemon *daemon)
{
    if (!is_ending(daemon))
        return;
    for (int64_t id = 0; (id = store_next_batch(daemon->store, id, INFINITY));) {
        struct batch *batch = batch_open(daemon, id);
        if (batch)
            jobs_change_all(daemon, batch, STATES_WAITING, JOB_CANCELLED, REASON_NONE);
    }
}

static void watch_anchor(struct daemon *daemon)
{
    struct process *anchor = &daemon->allocation->anchor;
    if (!anchor->pid || process_is_alive(anchor->pid, anchor->birth))
        return;
    *anchor = youngest_anchor(daemon->home.allocation);
    if (!anchor->pid)
        begin_ending(daemon);
}

static void on_tick(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct daemon *daemon = timer->data;
    struct allocation *allocation = daemon->allocation;
    if (!allocation->ending) {
        watch_anchor(daemon);
    } else if (daemon->runs.count == 0) {
        allocation->leave_at = MIN(allocation->leave_at, clock_steady() + FAREWELL_SECONDS);
        if (daemon->server->clients.count == 0 || clock_steady() >= allocation->leave_at)
            daemon->stopping = true;
    }
}

/* Takes the place of libev's handler, which does not say who sent a signal. */
static void note_sender(int number, siginfo_t *info, void *context)
{
    (void)context;
    last_sender = info->si_pid;
    last_sender_is_root = info->si_uid == 0;
    ev_feed_signal(number);
}

void allocation_start(struct daemon *daemon)
{
    if (!daemon->home.allocation)
        return;
    struct allocation *allocation = daemon->allocation = xcalloc(1, sizeof *allocation);
    allocation->anchor = youngest_anchor(daemon->home.allocation);
    if (allocation->anchor.pid)
        write_mark(&daemon->home, 0);
    struct sigaction action = {.sa_sigaction = note_sender, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGTERM, &action, NULL);
    ev_timer_init(&allocation->timer, on_tick, WATCH_SECONDS, WATCH_SECONDS);
    allocation->timer.data = daemon;
    ev_timer_start(daemon->loop, &allocation->timer);
}
