/* Tests how the scheduler learns durations, and which jobs it lets go first because of them. */
#include "unit.h"

#include "base/alloc.h"
#include "draws.h"
#include "virtual.h"

enum demand_group { SHORT = 1, LONG, LARGE, OTHER };

/* Jobs must be added in the order of their arrival. */
static struct virtual_machine *empty_machine(int gpus)
{
    struct virtual_machine *machine = virtual_create(gpus, 24 * GIB, 4000);
    machine->job_count = 0;
    return machine;
}

/* Adds whole-GPU jobs, and returns the first. */
static struct virtual_job *add(struct virtual_machine *machine, int count,
                               enum demand_group demand_group, double arrival, double duration)
{
    struct virtual_job *first = &machine->jobs[machine->job_count];
    while (count-- > 0)
        machine->jobs[machine->job_count++] = (struct virtual_job){
            .demand = virtual_demand(machine, LEASE_WHOLE,
                                     demand_group == LARGE ? machine->gpu_count : 1, 0),
            .demand_group = demand_group,
            .arrival = arrival,
            .duration = duration,
        };
    return first;
}

static void record_attempts(struct virtual_machine *machine, uint64_t demand_group, int attempts,
                            double seconds)
{
    while (attempts-- > 0)
        durations_observe(&machine->durations, &(struct active_lease){.demand_group = demand_group},
                          seconds);
}

static void a_duration_is_the_mean_of_recent_attempts_and_a_first_guess(void **state)
{
    struct virtual_machine *machine = empty_machine(1);
    struct machine_view *view = &machine->view;
    assert_float_equal(expected_duration(view, LONG, 0), HOUR, 1);
    record_attempts(machine, LONG, 3, 5 * HOUR);
    assert_float_equal(expected_duration(view, LONG, 0), 4 * HOUR, 1);

    view->leases[view->lease_count++] = &(struct active_lease){.demand_group = LONG};
    assert_float_equal(expected_duration(view, LONG, 4 * HOUR), 5 * HOUR, 1);
    assert_float_equal(expected_duration(view, SHORT, 4 * HOUR), HOUR, 1);
    assert_float_equal(expected_duration(view, LONG + GROUPS_REMEMBERED, 0), HOUR, 1);

    record_attempts(machine, LONG, 1000, DAY);
    record_attempts(machine, LONG, 500, HOUR);
    assert_float_equal(expected_duration(view, LONG, 0), HOUR, MINUTE);
    virtual_destroy(machine);
}

/* On one GPU, a job of a day waits behind another, and then jobs of `duration` keep arriving. */
static double delay_of_a_long_job(double wait, double duration, int priority)
{
    struct virtual_machine *machine = empty_machine(1);
    record_attempts(machine, LONG, 50, DAY);
    record_attempts(machine, SHORT, 50, duration);
    add(machine, 1, OTHER, 1, wait);
    struct virtual_job *job = add(machine, 1, LONG, 1, DAY);
    job->priority = priority;
    job[-1].priority = priority;
    add(machine, 500, SHORT, 2, duration);
    virtual_run(machine);
    double delay = job->first_start - job[-1].end;
    virtual_destroy(machine);
    return delay;
}

static void a_long_job_yields_for_as_long_as_it_waited_and_an_hour_at_most(void **state)
{
    assert_in_range(delay_of_a_long_job(DAY, 5 * MINUTE, 0), 50 * MINUTE, HOUR);
    assert_in_range(delay_of_a_long_job(20 * MINUTE, 5 * MINUTE, 0), 10 * MINUTE, 20 * MINUTE);
    assert_float_equal(delay_of_a_long_job(10, 1, 0), 0, 0.01);
}

static void nobody_yields_to_a_lower_priority_or_to_a_job_of_hours(void **state)
{
    assert_float_equal(delay_of_a_long_job(DAY, 5 * MINUTE, 1), 0, 0.01);
    assert_float_equal(delay_of_a_long_job(DAY, 2 * HOUR, 0), 0, 0.01);
}

/* A job that needs both GPUs keeps one idle for days. Returns how long a later job waits. */
static double wait_beside_a_reserved_gpu(enum demand_group demand_group, double duration,
                                         int priority)
{
    struct virtual_machine *machine = empty_machine(2);
    record_attempts(machine, demand_group, 50, duration);
    add(machine, 1, OTHER, 1, 30 * DAY);
    /* It has waited long enough to reserve room. */
    add(machine, 1, LARGE, 1, HOUR)->candidate.since = -50 * DAY;
    struct virtual_job *job = add(machine, 1, demand_group, 12 * DAY, duration);
    job->priority = priority;
    virtual_run(machine);
    double wait = job->first_start - job->arrival;
    virtual_destroy(machine);
    return wait;
}

static void short_jobs_of_the_same_priority_backfill_reserved_gpus(void **state)
{
    assert_float_equal(wait_beside_a_reserved_gpu(SHORT, HOUR, 0), 0, 0.01);
    assert_true(wait_beside_a_reserved_gpu(SHORT, HOUR, -1) > 17 * DAY);
    assert_true(wait_beside_a_reserved_gpu(SHORT, 1000 * DAY, 0) > 17 * DAY);
    assert_float_equal(wait_beside_a_reserved_gpu(OTHER, HOUR, 0), 0, 0.01);
    assert_true(wait_beside_a_reserved_gpu(OTHER, 10 * DAY, 0) > 17 * DAY);
}

/* Returns how long a job for all eight GPUs waits among 500 hours of trials of about an hour. */
static double hours_behind_sweeps(int sweeps)
{
    uint64_t seed = 1;
    struct virtual_machine *machine = empty_machine(8);
    struct virtual_job *large = NULL;
    for (int j = 0; j < 3999; j++) {
        add(machine, 1, OTHER + j % sweeps, 1, draw_between(&seed, 0.8, 1.2) * HOUR);
        if (j == 8)
            large = add(machine, 1, LARGE, 1, HOUR);
    }
    virtual_run(machine);
    double wait = large->first_start - large->arrival;
    virtual_destroy(machine);
    return wait / HOUR;
}

static void backfill_ends(void **state)
{
    assert_in_range(hours_behind_sweeps(1), 1, 8);
    assert_in_range(hours_behind_sweeps(3), 1, 150);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_duration_is_the_mean_of_recent_attempts_and_a_first_guess),
        cmocka_unit_test(a_long_job_yields_for_as_long_as_it_waited_and_an_hour_at_most),
        cmocka_unit_test(nobody_yields_to_a_lower_priority_or_to_a_job_of_hours),
        cmocka_unit_test(short_jobs_of_the_same_priority_backfill_reserved_gpus),
        cmocka_unit_test(backfill_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
