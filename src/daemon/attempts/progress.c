#include "daemon/attempts/progress.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/attempts/elastic.h"
#include "sched/sharing.h"

/* A job's clock may be shifted against ours, and a job can write anything in its ledger. */
static void note_mark(struct attempt *attempt, enum progress_signal signal, double count, double at)
{
    double now = clock_steady();
    bool plausible = at >= attempt->active.started && at <= now;
    if (count > 0)
        progress_note(&attempt->active.progress, signal,
                      (struct progress_mark){count, plausible ? at : now});
}

void attempt_note_progress(struct attempt *attempt, const json_t *message)
{
    double steps = get_real(message, "steps");
    note_mark(attempt, steps > 0 ? SIGNAL_STEPS : SIGNAL_LINES,
              steps > 0 ? steps : get_real(message, "lines"), get_real(message, "at"));
}

void attempts_follow_progress(const struct machine_view *view)
{
    for (size_t i = 0; i < view->lease_count; i++) {
        struct attempt *attempt = attempt_of_lease(view->leases[i]);
        struct launch_mark mark;
        if (attempt_is_elastic(attempt) && ledger_take_launch(attempt->ledger, &mark))
            note_mark(attempt, SIGNAL_LAUNCHES, mark.number, mark.at);
    }
    sched_follow_progress(view, clock_steady());

    /* The next daemon must know this, to judge an attempt that runs out of time. */
    for (size_t i = 0; i < view->lease_count; i++) {
        struct attempt *attempt = attempt_of_lease(view->leases[i]);
        struct live_record *live = &attempt_record(attempt)->live;
        if (attempt->active.progress.shared && !live->shared && attempt->active.time_limit > 0) {
            live->shared = true;
            job_store(attempt->job);
        }
    }
}

void describe_sharing(struct buffer *out, const struct speed_curve *curve, int level)
{
    level = MIN(level, curve->top);
    if (!curve->has_baseline || level < 2)
        return;
    while (!curve->known[level])
        level++;
    buffer_printf(out, ": sharing this GPU was %.1f times as fast", curve->speed[level]);
    if (level > 2)
        buffer_printf(out, " with %d jobs", level);
    if (level > curve->best && curve->best > 1)
        buffer_printf(out, ", and %.1f times with %d", curve->speed[curve->best], curve->best);
}

void attempt_relieve(const struct relief *relief, const struct machine_view *view)
{
    struct active_lease *active = relief->active;
    struct attempt *attempt = attempt_of_lease(active);
    struct buffer note = {0};
    if (relief->for_idle_gpu) {
        buffer_add_text(&note, "restarted on an idle GPU, where it will finish sooner");
    } else {
        int g = gpuset_next(active->lease.gpus, 0);
        buffer_add_text(&note, "restarted because its GPU is faster without it");
        describe_sharing(&note, sched_curve_on(view, active->forecast.speeds, g), relief->level);
    }
    attempt_stop_for_now(attempt, STOP_RESTART, buffer_take(&note));
}
