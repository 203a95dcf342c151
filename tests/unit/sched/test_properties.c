/* Tests random arrivals, exits and foreign processes, with checks that share no scheduler code. */
#include <math.h>

#include "unit.h"

#include "base/alloc.h"
#include "draws.h"
#include "virtual.h"

enum { SEEDS = 60, JOBS = 300 };

/* Foreign processes come and go until this time, in seconds. */
#define FOREIGN_UNTIL 600

/* With no foreign processes, at most this many later jobs pass the oldest waiting job. */
#define MOST_PASSES 64

struct audit {
    uint64_t seed, first_seed;
    int passes[JOBS];
};

#define require(condition)                                                                         \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %d at %g s: %s", (int)((struct audit *)machine->data)->first_seed,      \
                     machine->now, #condition);                                                    \
    } while (0)

static double change_foreign_usage(struct virtual_machine *machine)
{
    struct audit *audit = machine->data;
    static const uint64_t sizes[] = {0, 0, 0, 300 * MIB, 4 * GIB, 20 * GIB};
    if (machine->now >= FOREIGN_UNTIL) {
        for (int g = 0; g < machine->gpu_count; g++)
            machine->view.states[g].foreign_bytes = 0;
        return INFINITY;
    }
    machine->view.states[draw_below(&audit->seed, machine->gpu_count)].foreign_bytes =
        sizes[draw_below(&audit->seed, LENGTH(sizes))];
    return machine->now + draw_between(&audit->seed, 1, 40);
}

/* `foreign` counts only at a grant, because berth cannot stop a process that comes later. */
static void check_gpu(struct virtual_machine *machine, int g, uint64_t foreign)
{
    uint64_t granted = 0;
    int leases = 0, whole = 0;
    for (const struct virtual_job *job = machine->jobs; job < machine->jobs + JOBS; job++)
        if (job->running && job->active.lease.gpus >> g & 1) {
            leases++;
            whole += job->demand.kind == LEASE_WHOLE;
            granted += job->active.lease.bytes;
            require(job->demand.kind != LEASE_AUTO || job->active.used <= job->active.lease.bytes);
        }
    require(whole == 0 || (leases == 1 && foreign < GIB));
    require(granted + foreign <= machine->view.states[g].capacity);
}

static void check_all_gpus(struct virtual_machine *machine)
{
    for (int g = 0; g < machine->gpu_count; g++)
        check_gpu(machine, g, 0);
}

static void check_host(struct virtual_machine *machine, const struct virtual_job *job)
{
    uint64_t ram = 0;
    for (const struct virtual_job *other = machine->jobs; other < machine->jobs + JOBS; other++) {
        cpu_set_t both;
        CPU_AND(&both, &job->active.lease.cores, &other->active.lease.cores);
        require(other == job || !other->running || CPU_COUNT(&both) == 0);
        ram += other->running ? other->demand.host_mem : 0;
    }
    require(ram <= job->demand.host_mem_limit);
    require(CPU_COUNT(&job->active.lease.cores) == job->demand.cores);
}

/* Counts the jobs that pass the oldest waiting job of the highest priority. */
static void check_fairness(struct virtual_machine *machine, const struct virtual_job *job)
{
    const struct virtual_job *first = NULL;
    for (const struct virtual_job *other = machine->jobs; other < machine->jobs + JOBS; other++)
        if (other->arrival <= machine->now && !other->finished && !other->running &&
            (!first || other->priority > first->priority))
            first = other;
    if (first && first < job && first->priority >= job->priority && machine->now > FOREIGN_UNTIL &&
        job->active.lease.gpus & first->demand.allowed_gpus && first->demand.gpus > 0)
        require(++((struct audit *)machine->data)->passes[first - machine->jobs] <=
                MOST_PASSES * (1 + first->restarts));
}

static void check_grant(struct virtual_machine *machine, const struct virtual_job *job)
{
    const struct lease *lease = &job->active.lease;
    require(__builtin_popcountll(lease->gpus) == job->demand.gpus);
    require((lease->gpus & ~job->demand.allowed_gpus) == 0);
    require(lease->bytes >= job->demand.bytes);
    for (int g = 0; g < machine->gpu_count; g++)
        if (lease->gpus >> g & 1)
            check_gpu(machine, g, machine->view.states[g].foreign_bytes);
    check_host(machine, job);
    check_fairness(machine, job);
}

static void invent_job(struct virtual_machine *machine, struct virtual_job *job, uint64_t *seed)
{
    int kind = draw_below(seed, 10), several = 1 + draw_below(seed, machine->gpu_count);
    job->demand = kind == 0   ? virtual_demand(machine, LEASE_CPU, 0, 0)
                  : kind == 1 ? virtual_demand(machine, LEASE_WHOLE, several, 0)
                  : kind == 2 ? virtual_demand(machine, LEASE_WHOLE, 1, 0)
                  : kind == 3 ? virtual_demand(machine, LEASE_SHARE, several, 6 * GIB)
                  : kind < 6
                      ? virtual_demand(machine, LEASE_AUTO, 1, 0)
                      : virtual_demand(machine, LEASE_SHARE, 1, (1 + draw_below(seed, 20)) * GIB);
    if (kind == 9) {
        job->demand.bytes = 0;
        job->demand.fraction = 1.0 / (2 + draw_below(seed, 5));
    }
    if (job->demand.gpus == 1 && draw_below(seed, 5) == 0)
        job->demand.allowed_gpus = gpuset_of(draw_below(seed, machine->gpu_count));
    job->demand.cores = kind == 0 || draw_below(seed, 6) == 0 ? 1 + draw_below(seed, 48) : 0;
    job->demand.host_mem = draw_below(seed, 6) == 0 ? (1 + draw_below(seed, 200)) * GIB : 0;
    job->priority = draw_below(seed, 12) == 0;
    job->duration = draw_between(seed, 2, 30);
    job->load = job->demand.kind == LEASE_AUTO ? (int)job->duration % 3 * 45 : 0;
    for (int step = 0; job->demand.kind == LEASE_AUTO && step < 3; step++) {
        job->steps[step].at = job->duration * (step + draw_between(seed, 0, 1)) / 4;
        job->steps[step].bytes =
            (step ? job->steps[step - 1].bytes : 0) + (1 + draw_below(seed, 7)) * GIB;
    }
}

static void nothing_is_booked_twice_and_nobody_starves(void **state)
{
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct audit audit = {seed, seed};
        struct virtual_machine *machine = virtual_create(1 + seed % 6, 24 * GIB, JOBS);
        machine->view.states[0].capacity += seed % 2 ? 56 * GIB : 0;
        machine->sharing = seed % 3 ? TYPICAL : COLLAPSE;
        machine->data = &audit;
        machine->change_gpus = change_foreign_usage;
        machine->granted = check_grant;
        machine->watch = check_all_gpus;
        for (size_t j = 0; j < JOBS; j++) {
            invent_job(machine, &machine->jobs[j], &audit.seed);
            machine->jobs[j].demand_group = j;
            machine->jobs[j].arrival = (j ? machine->jobs[j - 1].arrival : 0) +
                                       draw_between(&audit.seed, 0, 24) / machine->gpu_count;
        }
        virtual_run(machine);
        for (size_t j = 0; j < JOBS; j++)
            require(machine->jobs[j].finished && !machine->jobs[j].out_of_memory);
        virtual_destroy(machine);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_booked_twice_and_nobody_starves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
