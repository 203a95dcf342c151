#include "virtual.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/map.h"

#define RESERVE (512 * MIB)
#define AUTO_LOOKAHEAD 12
#define INSTANT 1e-9

struct virtual_machine *virtual_create(int gpu_count, uint64_t total, size_t job_count)
{
    struct virtual_machine *machine = xcalloc(1, sizeof *machine);
    machine->gpu_count = gpu_count;
    machine->view.gpus = machine->gpus;
    machine->view.durations = &machine->durations;
    machine->view.leases = xcalloc(job_count, sizeof *machine->view.leases);
    for (int g = 0; g < gpu_count; g++) {
        machine->gpus[g] = (struct gpu){.index = g, .slice = UNKNOWN, .total = total};
        machine->view.states[g].capacity = total - RESERVE;
    }
    machine->jobs = xcalloc(job_count, sizeof *machine->jobs);
    machine->present = xcalloc(job_count, sizeof *machine->present);
    machine->job_count = job_count;
    machine->model = size_model_create();
    machine->place = sched_place;
    return machine;
}

void virtual_destroy(struct virtual_machine *machine)
{
    size_model_destroy(machine->model);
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

static struct virtual_job *running_job(const struct virtual_machine *machine, size_t t)
{
    return job_of(machine->view.leases[t], active);
}

static bool is_auto(const struct virtual_job *job)
{
    return job->demand.kind == LEASE_AUTO;
}

static int gpu_of(const struct virtual_job *job)
{
    return gpuset_next(job->active.lease.gpus, 0);
}

static bool has_step(const struct virtual_job *job)
{
    return job->step < MAX_STEPS && job->steps[job->step].bytes;
}

static bool is_loading_gpu(const struct virtual_job *job)
{
    return job->active.allocated > 0 && !job->active.wanted;
}

/* Jobs on one GPU share its time. */
static double speed(const struct virtual_machine *machine, const struct virtual_job *job)
{
    if (job->active.wanted)
        return 0;
    double load = 0;
    for (size_t t = 0; job->load > 0 && is_loading_gpu(job) && t < machine->view.lease_count; t++) {
        const struct virtual_job *other = running_job(machine, t);
        load += gpu_of(other) == gpu_of(job) && is_loading_gpu(other) ? other->load : 0;
    }
    return 100 / MAX(load, 100);
}

static void learn(struct virtual_machine *machine, struct virtual_job *job, bool finished)
{
    struct needs measured = {.load = job->load_samples ? job->load_sum / job->load_samples : 0};
    struct measurement measurement =
        active_lease_measurement(&job->active, &measured, machine->now);
    measurement.params = job->params;
    measurement.finished = finished;
    size_model_observe(machine->model, &measurement);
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
    if (is_auto(job) && !job->out_of_memory)
        learn(machine, job, true);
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

static void measure(struct virtual_machine *machine)
{
    double load[MAX_GPUS] = {0};
    int leases[MAX_GPUS] = {0};
    gpuset starting = 0;
    for (size_t t = 0; t < machine->view.lease_count; t++) {
        struct virtual_job *job = running_job(machine, t);
        gpuset_each (g, job->active.lease.gpus) {
            load[g] += is_loading_gpu(job) ? job->load : 0;
            leases[g]++;
            starting |= active_lease_settled(&job->active, machine->now) ? 0 : gpuset_of(g);
        }
    }
    for (int g = 0; g < machine->gpu_count; g++)
        machine->view.states[g].utilization = MIN(load[g], 100);
    for (size_t t = 0; t < machine->view.lease_count; t++) {
        struct virtual_job *job = running_job(machine, t);
        if (!is_auto(job))
            continue;
        if (!gpuset_has(starting, gpu_of(job))) {
            job->load_sum += MIN(load[gpu_of(job)], 100) / leases[gpu_of(job)];
            job->load_samples++;
        }
        if (active_lease_has_measurement(&job->active, machine->now))
            learn(machine, job, false);
    }
    for (size_t t = 0; t < machine->view.lease_count; t++)
        if (is_auto(running_job(machine, t)))
            machine->view.leases[t]->forecast =
                size_model_forecast(machine->model, &running_job(machine, t)->params);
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
            leave(machine, job);
            job->lost += job->work;
            job->candidate.min_gpu_mem = MAX(job->candidate.min_gpu_mem, adjustment.bytes);
            job->candidate.alone = ++job->restarts >= RESTARTS_BEFORE_ALONE;
            job->candidate.passed = job->candidate.since = job->candidate.yields_until = 0;
        }
    }
}

static size_t list_candidates(struct virtual_machine *machine, struct candidate **candidates)
{
    struct map listed = {0};
    size_t count = 0;
    for (size_t i = 0; i < machine->present_count; i++) {
        struct virtual_job *job = machine->present[i];
        uintptr_t ahead =
            job->running ? AUTO_LOOKAHEAD : (uintptr_t)map_get(&listed, job->demand_group);
        if (ahead >= (is_auto(job) ? AUTO_LOOKAHEAD : 1))
            continue;
        map_put(&listed, job->demand_group, (void *)(ahead + 1));
        job->candidate.demand = &job->demand;
        job->candidate.demand_group = job->demand_group;
        job->candidate.priority = job->priority;
        job->candidate.submit_order = job - machine->jobs + 1;
        if (is_auto(job))
            job->candidate.forecast = size_model_forecast(machine->model, &job->params);
        candidates[count++] = &job->candidate;
    }
    map_free(&listed);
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
        job->work = job->load_sum = job->load_samples = job->step = 0;
        if (job->restarts == 0)
            job->first_start = machine->now;
        machine->view.leases[machine->view.lease_count++] = &job->active;
        if (machine->granted)
            machine->granted(machine, job);
        allocate(machine, job);
    }
}

/* Returns the time until a job ends or allocates, or the daemon would next read the ledgers. */
static double next_job_event(const struct virtual_machine *machine)
{
    double wait = INFINITY;
    for (size_t t = 0; t < machine->view.lease_count; t++) {
        const struct virtual_job *job = running_job(machine, t);
        double goal = has_step(job) ? job->steps[job->step].at : job->duration;
        if (!job->active.wanted)
            wait = MIN(wait, (goal - job->work) / speed(machine, job));
        if (is_auto(job))
            wait = MIN(wait, MAX((machine->now - job->active.started) / 20, 0.04));
    }
    return MAX(wait, 0);
}

static void pass_time(struct virtual_machine *machine, double until)
{
    for (size_t t = 0; t < machine->view.lease_count; t++)
        running_job(machine, t)->work +=
            (until - machine->now) * speed(machine, running_job(machine, t));
    machine->now = until;
    for (size_t t = machine->view.lease_count; t-- > 0;) {
        struct virtual_job *job = running_job(machine, t);
        /* Without this, rounding could leave the job just short of its goal for ever. */
        job->work += until * 1e-15;
        allocate(machine, job);
        if (!has_step(job) && job->work >= job->duration - INSTANT)
            finish(machine, job);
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
        dispatch(machine, candidates);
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
