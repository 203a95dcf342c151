#include "virtual.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/map.h"

#define AUTO_LOOKAHEAD 12
#define INSTANT 1e-9
#define UTILIZATION_PERIOD (1.0 / 6)

struct virtual_machine *virtual_create(int gpu_count, uint64_t total, size_t job_count)
{
    struct virtual_machine *machine = xcalloc(1, sizeof *machine);
    machine->gpu_count = gpu_count;
    machine->view.gpus = machine->gpus;
    machine->view.durations = &machine->durations;
    machine->view.leases = xcalloc(job_count, sizeof *machine->view.leases);
    for (int g = 0; g < gpu_count; g++) {
        machine->gpus[g] = (struct gpu){.index = g, .slice = UNKNOWN, .total = total};
        machine->view.states[g].capacity = total - VIRTUAL_RESERVE;
    }
    machine->jobs = xcalloc(job_count, sizeof *machine->jobs);
    machine->present = xcalloc(job_count, sizeof *machine->present);
    machine->job_count = job_count;
    machine->model = size_model_create();
    machine->speeds = speed_model_create();
    machine->sharing = 1;
    machine->place = sched_place;
    return machine;
}

void virtual_destroy(struct virtual_machine *machine)
{
    size_model_destroy(machine->model);
    speed_model_destroy(machine->speeds);
    free(machine->view.leases);
    free(machine->present);
    free(machine->jobs);
    free(machine);
}

struct demand virtual_demand(const struct virtual_machine *machine, enum lease_kind kind, int gpus,
                             uint64_t bytes)
{
    return (struct demand){
        .kind = kind,
        .gpus = gpus,
        .bytes = bytes,
        .allowed_gpus = gpuset_of(machine->gpu_count) - 1,
        .allowed_cpus = cpuset_parse("0-63"),
        .cpu_quota = 64,
        .host_mem_limit = 256 * GIB,
    };
}

#define job_of(pointer, member)                                                                    \
    ((struct virtual_job *)((char *)(pointer)-offsetof(struct virtual_job, member)))

static bool is_auto(const struct virtual_job *job)
{
    return job->demand.kind == LEASE_AUTO;
}

static bool has_step(const struct virtual_job *job)
{
    return job->step < MAX_STEPS && job->steps[job->step].bytes;
}

static struct forecast forecast_of(struct virtual_machine *machine, const struct virtual_job *job)
{
    struct forecast forecast = size_model_forecast(machine->model, &job->params);
    forecast.speeds = speed_model_fit(machine->speeds);
    return forecast;
}

static void learn(struct virtual_machine *machine, struct virtual_job *job, bool finished)
{
    struct measurement measurement =
        active_lease_measurement(&job->active, &(struct needs){0}, machine->now);
    measurement.params = job->params;
    measurement.finished = finished;
    size_model_observe(machine->model, &measurement);
}

static void learn_duration(struct virtual_machine *machine, struct virtual_job *job, bool finished)
{
    struct speed_record record;
    progress_account(&job->active.progress, machine->now);
    if (sched_duration_record(&job->active, finished, &record))
        speed_model_observe(machine->speeds, &record);
}

static void leave(struct virtual_machine *machine, struct virtual_job *job)
{
    struct machine_view *view = &machine->view;
    size_t t = 0;
    while (view->leases[t] != &job->active)
        t++;
    memmove(&view->leases[t], &view->leases[t + 1],
            (--view->lease_count - t) * sizeof *view->leases);
    job->running = false;
    machine->changed_at = machine->now;
    durations_observe(&machine->durations, &job->active, machine->now);
}

static void finish(struct virtual_machine *machine, struct virtual_job *job)
{
    leave(machine, job);
    size_t i = 0;
    while (machine->present[i] != job)
        i++;
    memmove(&machine->present[i], &machine->present[i + 1],
            (--machine->present_count - i) * sizeof job);
    job->finished = true;
    job->end = machine->now;
    if (is_auto(job) && !job->out_of_memory && !job->timed_out) {
        learn(machine, job, true);
        learn_duration(machine, job, true);
    }
}

static void restart(struct virtual_machine *machine, struct virtual_job *job)
{
    leave(machine, job);
    size_model_cut_short(machine->model, job->active.submit_order);
    job->lost += job->work;
    job->candidate.alone |= ++job->restarts >= RESTARTS_BEFORE_ALONE;
    job->candidate.passed = job->candidate.since = job->candidate.yields_until = 0;
}

static void time_out(struct virtual_machine *machine, struct virtual_job *job)
{
    learn_duration(machine, job, false);
    if (sched_sharing_result(&job->active).may_have_slowed) {
        job->candidate.alone = true;
        restart(machine, job);
    } else {
        job->timed_out = true;
        finish(machine, job);
    }
}

/* Stands in for the guard: makes the allocations that are due, as far as the lease allows. */
static void allocate(struct virtual_machine *machine, struct virtual_job *job)
{
    struct active_lease *active = &job->active;
    uint64_t used = active->used, most = used, wanted = 0;
    while (!wanted && has_step(job) && job->steps[job->step].at <= job->work + INSTANT) {
        if (is_auto(job) && job->steps[job->step].bytes > active->lease.bytes)
            wanted = job->steps[job->step].bytes;
        else
            used = job->steps[job->step++].bytes;
        most = MAX(most, used);
    }
    struct ledger_reading reading = {used, used > VIRTUAL_CONTEXT ? used - VIRTUAL_CONTEXT : 0,
                                     MAX(active->peak, most), wanted, most};
    active_lease_observe(active, &reading, machine->now);
}

/* As in NVML, the figure changes only once in a period. */
static void measure_utilization(struct virtual_machine *machine)
{
    double load[MAX_GPUS] = {0};
    if (machine->now < machine->utilization_at + UTILIZATION_PERIOD)
        return;
    machine->utilization_at = machine->now;
    for (size_t t = 0; t < machine->view.lease_count; t++) {
        const struct virtual_job *job = virtual_running(machine, t);
        gpuset_each (g, virtual_is_computing(job) ? job->active.lease.gpus : 0)
            load[g] += job->load;
    }
    for (int g = 0; g < machine->gpu_count; g++)
        machine->view.states[g].utilization = MIN(load[g], 100);
}

static void measure(struct virtual_machine *machine)
{
    measure_utilization(machine);
    sched_follow_progress(&machine->view, machine->now);
    for (size_t t = 0; t < machine->view.lease_count; t++) {
        struct virtual_job *job = virtual_running(machine, t);
        for (struct speed_record record; progress_take_record(&job->active.progress, &record);)
            speed_model_observe(machine->speeds, &record);
        if (is_auto(job) && active_lease_has_measurement(&job->active, machine->now))
            learn(machine, job, false);
    }
    for (size_t t = 0; t < machine->view.lease_count; t++)
        if (is_auto(virtual_running(machine, t)))
            machine->view.leases[t]->forecast = forecast_of(machine, virtual_running(machine, t));
}

static void apply_adjustments(struct virtual_machine *machine)
{
    struct adjustment adjustment;
    while (sched_next_adjustment(&machine->view, machine->now, &adjustment)) {
        struct virtual_job *job = job_of(adjustment.active, active);
        if (adjustment.kind == ADJUST_RESIZE) {
            job->active.profiling = false;
            job->active.lease.bytes = MAX(adjustment.bytes, job->active.used);
            allocate(machine, job);
        } else if (adjustment.kind == ADJUST_REFUSE) {
            job->out_of_memory = true;
            finish(machine, job);
        } else {
            job->candidate.min_gpu_mem = MAX(job->candidate.min_gpu_mem, adjustment.bytes);
            restart(machine, job);
        }
    }
}

static size_t list_candidates(struct virtual_machine *machine, struct candidate **candidates)
{
    struct map queued = {0};
    size_t count = 0;
    for (size_t i = 0; i < machine->present_count; i++) {
        struct virtual_job *job = machine->present[i];
        if (job->running)
            continue;
        uintptr_t ahead = (uintptr_t)map_get(&queued, job->demand_group);
        map_put(&queued, job->demand_group, (void *)(ahead + 1));
        if (ahead >= (is_auto(job) ? AUTO_LOOKAHEAD : 1))
            continue;
        job->candidate.time_limit = job->time_limit;
        job->candidate.demand = &job->demand;
        job->candidate.demand_group = job->demand_group;
        job->candidate.priority = job->priority;
        job->candidate.submit_order = job - machine->jobs + 1;
        if (is_auto(job))
            job->candidate.forecast = forecast_of(machine, job);
        candidates[count++] = &job->candidate;
    }
    for (size_t i = 0; i < count; i++)
        candidates[i]->queued = (uintptr_t)map_get(&queued, candidates[i]->demand_group);
    map_free(&queued);
    return count;
}

static void dispatch(struct virtual_machine *machine, struct candidate **candidates)
{
    struct lease lease;
    struct candidate *chosen;
    while ((chosen = machine->place(&machine->view, candidates,
                                    list_candidates(machine, candidates), machine->now, &lease))) {
        struct virtual_job *job = job_of(chosen, candidate);
        job->active = sched_admit(chosen, &lease, machine->now);
        job->running = true;
        job->work = job->steps_done = job->launches = job->step = 0;
        machine->changed_at = machine->now;
        if (job->restarts == 0)
            job->first_start = machine->now;
        machine->view.leases[machine->view.lease_count++] = &job->active;
        if (machine->granted)
            machine->granted(machine, job);
        allocate(machine, job);
    }
}

static bool relieve(struct virtual_machine *machine)
{
    struct relief relief;
    bool none_waits = machine->present_count == machine->view.lease_count;
    if (!sched_next_relief(&machine->view, none_waits, machine->now, &relief))
        return false;
    restart(machine, job_of(relief.active, active));
    return true;
}

/*
 * The daemon reads ledgers at least once a second. Here the readings of a long job grow further
 * apart while nothing starts or ends, so that days pass quickly. That must not thin out the first
 * measurement of a command.
 */
static double reading_period(const struct virtual_machine *machine, const struct virtual_job *job)
{
    double since_change = MAX(machine->now - machine->changed_at, MIN(job->duration / 60, MINUTE));
    if (job->active.profiling)
        since_change = MIN(since_change, 3 * MINUTE);
    return MAX(MIN(machine->now - job->active.started, since_change) / 20, 0.04);
}

/* Returns the time until a job ends or allocates, or the daemon would next read the ledgers. */
static double next_job_event(const struct virtual_machine *machine)
{
    double wait = INFINITY;
    for (size_t t = 0; t < machine->view.lease_count; t++) {
        const struct virtual_job *job = virtual_running(machine, t);
        double goal = has_step(job) ? job->steps[job->step].at : job->duration;
        if (!job->active.wanted)
            wait = MIN(wait, (goal - job->work) / virtual_speed(machine, job));
        if (is_auto(job))
            wait = MIN(wait, reading_period(machine, job));
        if (job->time_limit > 0)
            wait = MIN(wait, job->active.started + job->time_limit - machine->now);
    }
    return MAX(wait, 0);
}

static void pass_time(struct virtual_machine *machine, double until)
{
    double seconds = until - machine->now;
    for (size_t t = 0; t < machine->view.lease_count; t++)
        virtual_running(machine, t)->speed = virtual_speed(machine, virtual_running(machine, t));
    machine->now = until;
    for (size_t t = machine->view.lease_count; t-- > 0;) {
        struct virtual_job *job = virtual_running(machine, t);
        bool was_computing = virtual_is_computing(job);
        /* Without the second term, rounding could leave the job just short of its goal for ever. */
        virtual_work(machine, job, seconds * job->speed + until * 1e-15);
        allocate(machine, job);
        if (is_auto(job) && !was_computing && virtual_is_computing(job))
            machine->changed_at = until;
        if (!has_step(job) && job->work >= job->duration - INSTANT)
            finish(machine, job);
        else if (job->time_limit > 0 && until >= job->active.started + job->time_limit - INSTANT)
            time_out(machine, job);
    }
}

double virtual_run(struct virtual_machine *machine)
{
    struct candidate **candidates = xcalloc(machine->job_count, sizeof *candidates);
    double next_change = 0;
    for (size_t arrived = 0;;) {
        while (arrived < machine->job_count && machine->jobs[arrived].arrival <= machine->now)
            machine->present[machine->present_count++] = &machine->jobs[arrived++];
        if (machine->now >= next_change)
            next_change = machine->change_gpus ? machine->change_gpus(machine) : INFINITY;
        measure(machine);
        apply_adjustments(machine);
        do
            dispatch(machine, candidates);
        while (relieve(machine));
        if (machine->watch)
            machine->watch(machine);
        double next = MIN(machine->now + next_job_event(machine), next_change);
        if (arrived < machine->job_count)
            next = MIN(next, machine->jobs[arrived].arrival);
        if ((arrived == machine->job_count && machine->present_count == 0) || isinf(next))
            break;
        pass_time(machine, next);
    }
    free(candidates);
    return machine->now;
}
