/*
 * Measures one scheduling decision on a crowded machine. The daemon shows the scheduler only the
 * first job of each demand group, so the cost depends on how many kinds of job wait, not on how
 * many jobs.
 */
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "virtual.h"

enum { GPUS = 16, RUNNING = 4 * GPUS, MOST_KINDS = 128, REPEATS = 1000 };

static double microseconds(struct virtual_machine *machine, size_t kinds)
{
    struct candidate *candidates[MOST_KINDS];
    struct lease lease;
    for (size_t i = 0; i < kinds; i++) {
        struct virtual_job *job = &machine->jobs[RUNNING + i];
        job->demand = virtual_demand(machine, LEASE_SHARE, 1 + i % 2, 8 * GIB + i * 100 * MIB);
        job->candidate = (struct candidate){&job->demand, .submit_order = kinds - i};
        candidates[i] = &job->candidate;
    }
    double start = clock_steady();
    for (int repeat = 0; repeat < REPEATS; repeat++)
        if (sched_place(&machine->view, candidates, kinds, 1000, &lease))
            abort(); /* Nothing may fit, so that every candidate is examined. */
    return (clock_steady() - start) / REPEATS * 1e6;
}

int main(void)
{
    struct virtual_machine *machine = virtual_create(GPUS, 24 * GIB, RUNNING + MOST_KINDS);
    for (int t = 0; t < RUNNING; t++) {
        machine->jobs[t].active =
            (struct active_lease){{LEASE_SHARE, gpuset_of(t % GPUS), 5 * GIB}, .started = t};
        machine->view.leases[machine->view.lease_count++] = &machine->jobs[t].active;
    }
    printf("One decision, with %d jobs running on %d GPUs (the target is 100 us)\n", RUNNING, GPUS);
    for (size_t kinds = 2; kinds <= MOST_KINDS; kinds *= 4)
        printf("  %3zu kinds of job waiting: %6.1f us\n", kinds, microseconds(machine, kinds));
    virtual_destroy(machine);
    return 0;
}
