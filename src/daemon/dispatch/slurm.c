#include "daemon/dispatch/slurm.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "daemon/cluster/supervision.h"
#include "daemon/dispatch/slurm_query.h"
#include "daemon/loop/log.h"
#include "model/slurm.h"

#define WATCH_SECONDS 0.2

/* After the last job has ended, clients that follow the work get this long to read the results. */
#define LINGER_SECONDS 5.0

/* What the mark holds while the allocation may live. No process is as old as either. */
enum { ALIVE, IN_DOUBT };

static volatile sig_atomic_t terminating_step; /* The slurmstepd that sent SIGTERM, or 0. */
static struct slurm_steps *signalled_steps;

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

static struct process youngest_process(const char *job)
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
 * The mark holds a process's birth time. The next daemon starts only if the allocation has a
 * younger process. After a step was told to end, the mark is IN_DOUBT, and the next daemon asks
 * Slurm, because the last may have been killed before it knew. With no process ever seen, there is
 * no mark.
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

int slurm_check(const struct home *home, struct error *err)
{
    if (!home->allocation)
        return 0;
    const char *job = home->allocation;
    char *path = mark_path(home), text[32] = "";
    bool marked = read_short_file(path, text, sizeof text) == 0;
    uint64_t mark = strtoull(text, NULL, 10);
    bool ended = (marked && youngest_process(job).birth <= mark) ||
                 (mark == IN_DOUBT && slurm_query_says_ending(slurm_query_start(job), job));
    free(path);
    return ended ? refuse_as_ended(home, err) : 0;
}

int slurm_admit(const struct slurm *slurm, struct error *err)
{
    return slurm->ending ? refuse_as_ended(slurm->attempts->jobs->home, err) : 0;
}

static void begin_ending(struct slurm *slurm)
{
    struct jobs *jobs = slurm->attempts->jobs;
    daemon_log("Slurm job %s is ending, and its work with it", jobs->home->allocation);
    slurm->ending = true;
    attempts_each (attempt, slurm->attempts)
        attempt_stop(attempt, STOP_INTERRUPT);
    /* This queue ends with the allocation, so nobody could collect what other machines finish. */
    for (struct batch *batch = NULL; (batch = batch_next_unfinished(jobs, batch));)
        clusters_stop(slurm->attempts->clusters, (struct job_id){batch->record.id}, STOP_CANCEL);
    loop_set_reschedule(jobs->loop, true);
}

/* Slurm's steps live on for a grace period after its signal. The mark keeps them from counting. */
static void end_at_signal(struct slurm *slurm)
{
    const struct home *home = slurm->attempts->jobs->home;
    struct process youngest = youngest_process(home->allocation);
    if (youngest.pid)
        write_mark(home, youngest.birth);
    if (!slurm->ending)
        begin_ending(slurm);
}

static void on_answer(struct ev_loop *ev, ev_io *query, int events)
{
    (void)events;
    struct slurm *slurm = query->data;
    ev_io_stop(ev, query);
    if (slurm_query_says_ending(query->fd, slurm->attempts->jobs->home->allocation))
        end_at_signal(slurm);
}

/* An earlier query may be answered from before this signal, so a new one takes its place. */
static void end_step(struct slurm *slurm, const char *step)
{
    const struct home *home = slurm->attempts->jobs->home;
    struct ev_loop *ev = slurm->attempts->loop->ev;
    if (slurm->ending)
        return;
    slurm_steps_end(&slurm->steps, step);
    if (slurm->watched.pid)
        write_mark(home, IN_DOUBT);
    if (ev_is_active(&slurm->query)) {
        ev_io_stop(ev, &slurm->query);
        close(slurm->query.fd);
    }
    int fd = slurm_query_start(home->allocation);
    if (fd < 0)
        return;
    ev_io_set(&slurm->query, fd, EV_READ);
    ev_io_start(ev, &slurm->query);
}

bool slurm_take_signal(struct slurm *slurm)
{
    pid_t sender = terminating_step;
    terminating_step = 0;
    if (!sender)
        return false;
    if (*slurm_step()) {
        end_step(slurm, slurm_step());
        slurm_steps_hold(&slurm->steps, sender);
    } else {
        end_at_signal(slurm);
    }
    return true;
}

int slurm_take_report(struct slurm *slurm, const char *step, int64_t signal, struct error *err)
{
    if (!ev_is_active(&slurm->timer) || signal < 1 || signal >= NSIG)
        return refuse(err, "the daemon watches no Slurm job, or there is no such signal");
    if (signal == SIGTERM)
        end_step(slurm, step);
    else
        slurm_steps_relay_warning(&slurm->steps, step, signal);
    return 0;
}

/* An interrupted job that has retries is queued again, so this repeats until the daemon exits. */
void slurm_cancel_waiting(struct slurm *slurm)
{
    if (!slurm->ending)
        return;
    for (struct batch *batch = NULL; (batch = batch_next_unfinished(slurm->attempts->jobs, batch));)
        batch_apply(batch, ON_CANCEL);
}

bool slurm_is_over(const struct slurm *slurm, bool has_clients)
{
    return slurm->exit_at > 0 && (!has_clients || clock_steady() >= slurm->exit_at);
}

static void on_tick(struct ev_loop *ev, ev_timer *timer, int events)
{
    (void)ev, (void)events;
    struct slurm *slurm = timer->data;
    struct process *watched = &slurm->watched;
    if (!ev_is_active(&slurm->query))
        slurm_steps_review_hold(&slurm->steps);
    if (slurm->ending) {
        if (slurm->attempts->running.count == 0 && slurm->exit_at == 0)
            slurm->exit_at = clock_steady() + LINGER_SECONDS;
    } else if (watched->pid && !process_is_alive(watched->pid, watched->birth)) {
        *watched = youngest_process(slurm->attempts->jobs->home->allocation);
        if (!watched->pid)
            begin_ending(slurm);
    }
}

/* Takes the place of libev's handler, which does not say who sent a signal. */
static void on_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved = errno;
    bool from_slurm = slurm_is_sender(info->si_pid, info->si_uid);
    if (number == SIGTERM && from_slurm)
        terminating_step = info->si_pid;
    if (number == SIGTERM || (number == SIGINT && !from_slurm))
        ev_feed_signal(number);
    else
        slurm_steps_note_warning(signalled_steps, number);
    errno = saved;
}

static void catch_signals(struct slurm *slurm)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    signalled_steps = &slurm->steps;
    sigaction(SIGTERM, &action, NULL);
    for (const int *warning = slurm_warnings; *warning; warning++)
        sigaction(*warning, &action, NULL);
}

void slurm_init(struct slurm *slurm, struct attempts *attempts)
{
    const struct home *home = attempts->jobs->home;
    slurm->attempts = attempts;
    if (!home->allocation)
        return;
    slurm->watched = youngest_process(home->allocation);
    if (slurm->watched.pid)
        write_mark(home, ALIVE);
    slurm_steps_init(&slurm->steps, attempts);
    catch_signals(slurm);
    ev_init(&slurm->query, on_answer);
    ev_timer_init(&slurm->timer, on_tick, WATCH_SECONDS, WATCH_SECONDS);
    slurm->timer.data = slurm->query.data = slurm;
    ev_timer_start(attempts->loop->ev, &slurm->timer);
}
