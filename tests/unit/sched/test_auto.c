/* Tests --gpu-mem auto on a virtual clock, so these times are the same on every machine. */
#include "unit.h"

#include "base/alloc.h"
#include "virtual.h"

static const struct sweep_shape reference = {"reference",     64,  2, 1, 0.2, 0.4, 0, 12,
                                             SIZES_REFERENCE, true};

/* Checks auto's speed-up over whole GPUs, and the work lost to restarts, in a few trial orders. */
static void assert_sweep(const struct sweep_shape *shape, double least_speedup, double most_waste)
{
    enum { SEEDS = 4 };
    double speedup = 0, waste = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct virtual_machine *whole = sweep_create(shape, LEASE_WHOLE, seed);
        struct virtual_machine *packed = sweep_create(shape, LEASE_AUTO, seed);
        speedup += virtual_run(whole) / virtual_run(packed) / SEEDS;
        waste += sweep_waste(packed) / SEEDS;
        for (size_t j = 0; j < shape->trials; j++) {
            assert_true(packed->jobs[j].finished && !packed->jobs[j].out_of_memory);
            assert_in_range(packed->jobs[j].restarts, 0, RESTARTS_BEFORE_ALONE);
        }
        virtual_destroy(whole);
        virtual_destroy(packed);
    }
    print_message("%.2f times as fast, with %.1f%% lost\n", speedup, 100 * waste);
    assert_true(speedup >= least_speedup);
    assert_true(waste <= most_waste);
}

static void trials_of_two_seconds_pack(void **state)
{
    struct sweep_shape unpredictable = reference;
    unpredictable.follows_parameter = false;
    assert_sweep(&reference, 2.9, 0.05);
    assert_sweep(&unpredictable, 2.6, 0.05);
}

static void trials_of_two_days_that_load_data_for_minutes_pack(void **state)
{
    assert_sweep(&(struct sweep_shape){"", 64, 48 * HOUR, 1, 600, 30, 0, 12, SIZES_REFERENCE, true},
                 2.9, 0.05);
    assert_sweep(
        &(struct sweep_shape){"", 64, 48 * HOUR, 1, 600, 30, 0, 12, SIZES_REFERENCE, false}, 2.6,
        0.05);
}

static void trials_that_double_at_their_first_validation_pack(void **state)
{
    assert_sweep(
        &(struct sweep_shape){"", 64, 48 * HOUR, 1, 300, 30, HOUR, 12, SIZES_REFERENCE, true}, 2.9,
        0.05);
    assert_sweep(&(struct sweep_shape){"", 64, HOUR, 1, 60, 10, 600, 12, SIZES_REFERENCE, false},
                 2.6, 0.05);
}

static void trials_that_keep_the_gpu_busy_are_no_slower(void **state)
{
    struct sweep_shape busy = reference;
    busy.load = 100;
    assert_sweep(&busy, 0.9999, 0);
}

static struct virtual_machine *growing_jobs(size_t count, uint64_t first, uint64_t then)
{
    struct virtual_machine *machine = virtual_create(1, 24 * GIB, count);
    for (struct virtual_job *job = machine->jobs; job < machine->jobs + count; job++) {
        job->demand = virtual_demand(machine, LEASE_AUTO, 1, 0);
        job->duration = 1000;
        job->steps[0].bytes = first;
        job->steps[1].at = 100;
        job->steps[1].bytes = then;
    }
    return machine;
}

static void when_all_wait_the_youngest_restarts(void **state)
{
    struct virtual_machine *machine = growing_jobs(2, 10 * GIB, 20 * GIB);
    virtual_run(machine);
    assert_int_equal(machine->jobs[0].restarts, 0);
    assert_int_equal(machine->jobs[1].restarts, 1);
    assert_true(machine->jobs[0].end < 1200 && machine->jobs[1].finished);
    virtual_destroy(machine);
}

static void a_fixed_share_is_never_restarted_and_the_waiter_gives_way(void **state)
{
    struct virtual_machine *machine = growing_jobs(2, 10 * GIB, 20 * GIB);
    machine->jobs[1] = (struct virtual_job){virtual_demand(machine, LEASE_SHARE, 1, 10 * GIB),
                                            .demand_group = 1, .duration = 1e5};
    virtual_run(machine);
    assert_int_equal(machine->jobs[1].restarts, 0);
    assert_int_equal(machine->jobs[0].restarts, 1);
    assert_true(machine->jobs[0].finished && !machine->jobs[0].out_of_memory);
    virtual_destroy(machine);
}

static void a_waiter_moves_rather_than_wait_beside_an_idle_gpu(void **state)
{
    struct virtual_machine *machine = virtual_create(2, 24 * GIB, 0);
    struct active_lease fixed = {.lease = {LEASE_SHARE, 0x1, 14 * GIB}, .submit_order = 1};
    struct active_lease waiter = {
        .lease = {LEASE_AUTO, 0x1, 8 * GIB}, .submit_order = 2, .allowed = 0x3};
    struct machine_view view = machine->view;
    struct adjustment adjustment;
    view.leases = (struct active_lease *[]){&fixed, &waiter};
    view.lease_count = 2;
    active_lease_observe(
        &waiter, &(struct ledger_reading){8 * GIB, 7 * GIB, 8 * GIB, 12 * GIB, 8 * GIB}, 100);
    assert_false(sched_next_adjustment(&view, 150, &adjustment));
    assert_true(sched_next_adjustment(&view, 200, &adjustment));
    assert_true(adjustment.kind == ADJUST_RESTART && adjustment.active == &waiter);
    waiter.allowed = 0x1;
    assert_false(sched_next_adjustment(&view, 200, &adjustment));
    virtual_destroy(machine);
}

static void a_waiter_does_not_wait_for_ever_behind_a_younger_job_of_unknown_duration(void **state)
{
    struct virtual_machine *machine = virtual_create(1, 24 * GIB, 0);
    struct active_lease waiter = {.lease = {LEASE_AUTO, 0x1, 2 * GIB}, .submit_order = 1};
    struct active_lease younger = {
        .lease = {LEASE_AUTO, 0x1, 8 * GIB}, .submit_order = 2, .started = 40};
    struct machine_view view = machine->view;
    struct adjustment adjustment;
    view.leases = (struct active_lease *[]){&waiter, &younger};
    view.lease_count = 2;
    active_lease_observe(&younger, &(struct ledger_reading){8 * GIB, 7 * GIB, 8 * GIB, 0, 8 * GIB},
                         50);
    active_lease_observe(&waiter,
                         &(struct ledger_reading){2 * GIB, GIB, 2 * GIB, 18 * GIB, 2 * GIB}, 100);
    assert_false(sched_next_adjustment(&view, 150, &adjustment));
    assert_true(sched_next_adjustment(&view, 161, &adjustment));
    assert_true(adjustment.kind == ADJUST_RESTART && adjustment.active == &younger);
    virtual_destroy(machine);
}

/* Trials of ten hours that need 2 GiB, but for a peak of 14 GiB in each of the given minutes. */
static struct virtual_machine *spiking_jobs(double first_minute, double second_minute)
{
    struct virtual_machine *machine = virtual_create(1, 24 * GIB, 12);
    for (size_t i = 0; i < machine->job_count; i++) {
        struct virtual_job *job = &machine->jobs[i];
        *job =
            (struct virtual_job){virtual_demand(machine, LEASE_AUTO, 1, 0), .duration = 10 * HOUR,
                                 .steps = {{10, 2 * GIB},
                                           {first_minute * MINUTE, 8 * GIB},
                                           {(first_minute + 0.5) * MINUTE, 14 * GIB},
                                           {(first_minute + 1) * MINUTE, 2 * GIB},
                                           {second_minute * MINUTE, second_minute ? 14 * GIB : 0},
                                           {(second_minute + 1) * MINUTE, 2 * GIB}}};
    }
    return machine;
}

static int restarts_in(const struct virtual_machine *machine)
{
    int restarts = 0;
    for (size_t i = 0; i < machine->job_count; i++) {
        assert_true(machine->jobs[i].finished && !machine->jobs[i].out_of_memory);
        restarts += machine->jobs[i].restarts;
    }
    return restarts;
}

static void trials_take_turns_at_a_brief_early_peak(void **state)
{
    struct virtual_machine *machine = spiking_jobs(0.2, 0);
    /* Five run at a time. One at a time would take 120 hours. */
    assert_true(virtual_run(machine) < 31 * HOUR);
    assert_int_equal(restarts_in(machine), 0);
    virtual_destroy(machine);
}

static void a_peak_that_returns_is_still_granted(void **state)
{
    struct virtual_machine *machine = spiking_jobs(0.2, 300);
    assert_true(virtual_run(machine) <= 121 * HOUR);
    assert_true(restarts_in(machine) <= 4);
    virtual_destroy(machine);
}

static void a_job_that_is_restarted_for_a_returning_peak_keeps_room_for_it(void **state)
{
    struct virtual_machine *machine = spiking_jobs(0.2, 300);
    for (size_t i = 1; i < machine->job_count; i++)
        machine->jobs[i] = (struct virtual_job){virtual_demand(machine, LEASE_SHARE, 1, 13 * GIB),
                                                .demand_group = 1, .duration = 10 * DAY};
    virtual_run(machine);
    assert_int_equal(restarts_in(machine), 1);
    assert_true(machine->jobs[0].end < 11 * DAY);
    virtual_destroy(machine);
}

static void a_job_too_large_for_any_gpu_fails_once(void **state)
{
    struct virtual_machine *machine = growing_jobs(1, 10 * GIB, 30 * GIB);
    virtual_run(machine);
    assert_true(machine->jobs[0].out_of_memory);
    assert_int_equal(machine->jobs[0].restarts, 0);
    virtual_destroy(machine);
}

static void a_host_that_is_short_stops_packing_and_nothing_else(void **state)
{
    static const struct host roomy = {true, 64 * GIB, 32 * GIB, 8 * GIB, 8 * GIB, 16};
    struct virtual_machine *machine = growing_jobs(2, GIB, 0);
    struct machine_view *view = &machine->view;
    struct candidate candidate = {
        &machine->jobs[0].demand,
        .forecast = {true, true, true, {GIB, .cores = 4, .rss = 8 * GIB}}};
    struct active_lease active = {.lease = {LEASE_SHARE, 0x1, GIB}};
    view->leases[view->lease_count++] = &active;
    view->host = roomy;
    assert_int_equal(sched_obstacle(view, &candidate, 0, 0), OBSTACLE_NONE);
    view->host.idle_cores = 1;
    assert_int_equal(sched_obstacle(view, &candidate, 0, 0), OBSTACLE_HOST_CPU);
    view->host.shm_free = GIB;
    assert_int_equal(sched_obstacle(view, &candidate, 0, 0), OBSTACLE_HOST_SHM);
    view->host.mem_available = 9 * GIB;
    assert_int_equal(sched_obstacle(view, &candidate, 0, 0), OBSTACLE_HOST_RAM);
    view->states[0].utilization = 95;
    assert_int_equal(sched_obstacle(view, &candidate, 0, 0), OBSTACLE_BUSY);
    view->lease_count = 0;
    assert_int_equal(sched_obstacle(view, &candidate, 0, 0), OBSTACLE_NONE);
    virtual_destroy(machine);
}

static void what_a_starting_job_already_takes_of_the_host_counts_once(void **state)
{
    struct virtual_machine *machine = growing_jobs(2, GIB, 0);
    struct machine_view *view = &machine->view;
    struct forecast forecast = {true, true, true, {GIB, .cores = 1, .rss = 8 * GIB}};
    struct candidate candidate = {&machine->jobs[0].demand, .forecast = forecast};
    struct active_lease starting = {.lease = {LEASE_AUTO, 0x1, GIB}, .forecast = forecast};
    view->leases[view->lease_count++] = &starting;
    view->host = (struct host){true, 20 * GIB, 12 * GIB, 8 * GIB, 8 * GIB, 1};
    assert_int_equal(sched_obstacle(view, &candidate, 0, 0), OBSTACLE_HOST_RAM);
    starting.rss = 8 * GIB;
    assert_int_equal(sched_obstacle(view, &candidate, 0, 0), OBSTACLE_HOST_CPU);
    starting.cores = 1;
    assert_int_equal(sched_obstacle(view, &candidate, 0, 0), OBSTACLE_NONE);
    view->lease_count = 0;
    virtual_destroy(machine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trials_of_two_seconds_pack),
        cmocka_unit_test(trials_of_two_days_that_load_data_for_minutes_pack),
        cmocka_unit_test(trials_that_double_at_their_first_validation_pack),
        cmocka_unit_test(trials_that_keep_the_gpu_busy_are_no_slower),
        cmocka_unit_test(when_all_wait_the_youngest_restarts),
        cmocka_unit_test(a_fixed_share_is_never_restarted_and_the_waiter_gives_way),
        cmocka_unit_test(a_waiter_moves_rather_than_wait_beside_an_idle_gpu),
        cmocka_unit_test(a_waiter_does_not_wait_for_ever_behind_a_younger_job_of_unknown_duration),
        cmocka_unit_test(trials_take_turns_at_a_brief_early_peak),
        cmocka_unit_test(a_peak_that_returns_is_still_granted),
        cmocka_unit_test(a_job_that_is_restarted_for_a_returning_peak_keeps_room_for_it),
        cmocka_unit_test(a_job_too_large_for_any_gpu_fails_once),
        cmocka_unit_test(a_host_that_is_short_stops_packing_and_nothing_else),
        cmocka_unit_test(what_a_starting_job_already_takes_of_the_host_counts_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
