#include "daemon/dispatch/slurm_steps.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "daemon/cluster/supervision.h"
#include "daemon/loop/log.h"
#include "model/slurm.h"

/* Slurm signals one process after another. Copies of a warning this close together are one. */
#define SAME_WARNING_SECONDS 1.0

/* This is twice Slurm's default time from SIGTERM to SIGKILL. */
#define HOLD_SECONDS 60.0

static bool is_work_of(struct batch *batch, const char *step)
{
    const char *own = batch_spec(batch)->scope.slurm_step;
    return batch->kind != BATCH_RUN && streq(own ? own : "", step);
}

/* The keeper comes first, so that it knows of the warning if the job exits at once. */
static void warn_job(const struct attempt *attempt, int signal)
{
    const struct keeper_link *keeper = attempt->keeper;
    if (keeper->pid <= 0 || !process_is_alive(keeper->pid, keeper->birth))
        return;
    struct tree tree = {
        .keeper = keeper->pid,
        .helper = xasprintf(HELPER_VARIABLE "=%s", attempt->owner->jobs->home->runtime),
    };
    tree_refresh(&tree);
    process_signal(&(struct process){.pid = keeper->pid, .birth = keeper->birth}, signal);
    tree_signal(&tree, signal);
    tree_free(&tree);
}

static void warn_jobs(struct attempts *attempts, const struct strings *steps, int signal)
{
    attempts_each (attempt, attempts)
        for (size_t i = 0; i < steps->count; i++)
            if (is_work_of(attempt->job->batch, steps->items[i])) {
                warn_job(attempt, signal);
                break;
            }
}

static void on_relay_due(struct ev_loop *ev, ev_timer *timer, int events)
{
    (void)events;
    struct slurm_steps *steps = timer->data;
    ev_timer_stop(ev, timer);
    for (const int *signal = slurm_warnings; *signal; signal++) {
        if (steps->warned_at[*signal] < steps->relay_began - SAME_WARNING_SECONDS)
            warn_jobs(steps->attempts, &steps->warned[*signal], *signal);
        strings_free(&steps->warned[*signal]);
    }
}

void slurm_steps_init(struct slurm_steps *steps, struct attempts *attempts)
{
    steps->attempts = attempts;
    ev_timer_init(&steps->relay_timer, on_relay_due, 0, SAME_WARNING_SECONDS);
    steps->relay_timer.data = steps;
}

void slurm_steps_note_warning(struct slurm_steps *steps, int signal)
{
    steps->warned_at[signal] = clock_steady();
}

void slurm_steps_relay_warning(struct slurm_steps *steps, const char *step, int signal)
{
    strings_add(&steps->warned[signal], step);
    if (ev_is_active(&steps->relay_timer))
        return;
    steps->relay_began = clock_steady();
    ev_timer_again(steps->attempts->loop->ev, &steps->relay_timer);
}

void slurm_steps_end(struct slurm_steps *steps, const char *step)
{
    struct jobs *jobs = steps->attempts->jobs;
    daemon_log("Slurm has told step %s to end, so its work is cancelled", *step ? step : "batch");
    for (struct batch *batch = NULL; (batch = batch_next_unfinished(jobs, batch));)
        if (is_work_of(batch, step)) {
            batch_apply(batch, ON_CANCEL);
            clusters_stop(steps->attempts->clusters, (struct job_id){batch->record.id},
                          STOP_CANCEL);
        }
    /* A head runs an interrupted job again elsewhere, but would take a cancellation as meant. */
    attempts_each (attempt, steps->attempts)
        if (is_work_of(attempt->job->batch, step))
            attempt_stop(attempt, attempt->job->batch->for_head ? STOP_INTERRUPT : STOP_CANCEL);
}

void slurm_steps_hold(struct slurm_steps *steps, pid_t slurmstepd)
{
    steps->ending = slurmstepd;
    steps->hold_until = clock_steady() + HOLD_SECONDS;
    keepers_hold(steps->attempts->keepers, "Slurm is ending the step that the daemon runs in");
}

/* The step's earlier work was cancelled, so whatever of it is queued came after the signal. */
static bool own_step_goes_on(struct jobs *jobs)
{
    for (struct batch *batch = NULL; (batch = batch_next_unfinished(jobs, batch));)
        if (batch->counts[JOB_QUEUED] > 0 && is_work_of(batch, slurm_step()))
            return true;
    return false;
}

void slurm_steps_review_hold(struct slurm_steps *steps)
{
    if (!steps->ending)
        return;
    /* Unlike /proc, kill() finds root's processes under hidepid. */
    bool gone = kill(steps->ending, 0) < 0 && errno == ESRCH;
    if (gone || clock_steady() >= steps->hold_until || own_step_goes_on(steps->attempts->jobs)) {
        steps->ending = 0;
        keepers_hold(steps->attempts->keepers, NULL);
    }
}
