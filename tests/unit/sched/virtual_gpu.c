/* How fast virtual jobs run together, and the steps and launches that they show. */
#include <math.h>

#include "base/alloc.h"
#include "base/text.h"
#include "draws.h"
#include "virtual.h"

enum { NOISE_PARTS = 360, LAUNCHES_PER_STEP = 100, USUAL_RATE = 50 };

struct virtual_job *virtual_running(const struct virtual_machine *machine, size_t index)
{
    return (struct virtual_job *)((char *)machine->view.leases[index] -
                                  offsetof(struct virtual_job, active));
}

static double first_work(const struct virtual_job *job)
{
    return job->steps[0].at + job->signals.idle;
}

bool virtual_is_computing(const struct virtual_job *job)
{
    return job->load > 0 && job->active.allocated > 0 && !job->active.wanted &&
           job->work >= first_work(job);
}

double virtual_speed(const struct virtual_machine *machine, const struct virtual_job *job)
{
    if (!virtual_is_computing(job))
        return !job->active.wanted;
    double load = 0;
    for (size_t t = 0; t < machine->view.lease_count; t++) {
        const struct virtual_job *other = virtual_running(machine, t);
        if (other->active.lease.gpus == job->active.lease.gpus && virtual_is_computing(other))
            load += other->load;
    }
    double speed = load > job->load ? 100 / MAX(machine->sharing * load, 100) : 1;
    return machine->slow_down ? speed * machine->slow_down(machine, job) : speed;
}

/* The noise depends on the job and on how far it has come, so that every policy meets the same. */
static double step_rate(const struct virtual_job *job, double at)
{
    const struct virtual_signals *signals = &job->signals;
    double place[] = {job->duration, floor(at / job->duration * NOISE_PARTS)};
    uint64_t seed = hash_bytes(HASH_SEED, place, sizeof place);
    double normal = 0;
    for (int i = 0; i < 3; i++)
        normal += draw_between(&seed, -1, 1);
    double rate = (signals->rate > 0 ? signals->rate : USUAL_RATE) * exp(signals->noise * normal);
    return at < first_work(job) + signals->warm_up ? rate / 2 : rate;
}

static bool is_validating(const struct virtual_job *job, double at)
{
    double every = job->signals.validate_every;
    return every > 0 && fmod(at - first_work(job), every) >= every - job->signals.validation;
}

/* Reports the last whole count, at the time when it was reached. */
static void signal_progress(struct virtual_job *job, enum progress_signal signal, double *count,
                            double added, double seconds, double now)
{
    *count += added;
    if (floor(*count) > *count - added)
        progress_note(
            &job->active.progress, signal,
            (struct progress_mark){floor(*count), now - fmod(*count, 1) / added * seconds});
}

void virtual_work(const struct virtual_machine *machine, struct virtual_job *job, double work)
{
    double from = MAX(job->work, first_work(job)), steps = 0, launches = 0;
    job->work += work;
    if (job->demand.kind != LEASE_AUTO || job->load == 0 || job->speed == 0 || job->work <= from)
        return;
    int pieces = ceil((job->work - from) / job->duration * NOISE_PARTS * 4);
    for (int i = 0; i < pieces; i++) {
        double length = (job->work - from) / pieces, at = from + (i + 0.5) * length;
        double done = step_rate(job, at) * length;
        steps += is_validating(job, at) ? 0 : done;
        launches += LAUNCHES_PER_STEP * (is_validating(job, at) ? done / 3 : done);
    }
    double seconds = (job->work - from) / job->speed;
    if (job->signals.prints_steps)
        signal_progress(job, SIGNAL_STEPS, &job->steps_done, steps, seconds, machine->now);
    if (!job->signals.hides_launches)
        signal_progress(job, SIGNAL_LAUNCHES, &job->launches, launches, seconds, machine->now);
}
