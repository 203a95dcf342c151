#include "unit.h"

#include "base/alloc.h"
#include "virtual.h"

static struct virtual_machine *machine_of(int gpus, size_t jobs, enum lease_kind kind,
                                          uint64_t bytes)
{
    struct virtual_machine *machine = virtual_create(gpus, 24 * GIB, jobs);
    for (size_t j = 0; j < jobs; j++) {
        machine->jobs[j].demand = virtual_demand(machine, kind, kind != LEASE_CPU, bytes);
        machine->jobs[j].duration = 10;
        machine->jobs[j].demand_group = j;
    }
    return machine;
}

/* Runs and frees the machine. */
static int first_wave_on(struct virtual_machine *machine, gpuset gpus)
{
    int count = 0;
    virtual_run(machine);
    for (size_t j = 0; j < machine->job_count; j++) {
        const struct virtual_job *job = &machine->jobs[j];
        count += job->finished && job->first_start == 0 && (job->active.lease.gpus & gpus || !gpus);
    }
    virtual_destroy(machine);
    return count;
}

static void shares_pack_by_each_gpus_size(void **state)
{
    assert_int_equal(first_wave_on(machine_of(1, 8, LEASE_SHARE, 5 * GIB), 0x1), 4);
    for (int g = 0; g < 2; g++) {
        struct virtual_machine *machine = machine_of(2, 12, LEASE_SHARE, 10 * GIB);
        machine->view.states[1].capacity += 56 * GIB;
        assert_int_equal(first_wave_on(machine, gpuset_of(g)), g ? 7 : 2);
    }
}

static void equal_fractions_always_fill_an_idle_gpu(void **state)
{
    for (int parts = 2; parts <= 16; parts++)
        for (uint64_t display = 0; display < GIB; display += 300 * MIB) {
            struct virtual_machine *machine = machine_of(1, 20, LEASE_SHARE, 0);
            machine->view.states[0].foreign_bytes = display;
            for (size_t j = 0; j < machine->job_count; j++)
                machine->jobs[j].demand.fraction = 1.0 / parts;
            assert_int_equal(first_wave_on(machine, 0x1), parts);
        }
}

static void shares_spread_before_they_pack_and_then_fit_tightly(void **state)
{
    struct virtual_machine *machine = machine_of(2, 3, LEASE_SHARE, 4 * GIB);
    machine->jobs[1].demand.bytes = 18 * GIB;
    virtual_run(machine);
    assert_int_equal(machine->jobs[0].active.lease.gpus, 0x1);
    assert_int_equal(machine->jobs[1].active.lease.gpus, 0x2);
    assert_int_equal(machine->jobs[2].active.lease.gpus, 0x2);
    virtual_destroy(machine);
}

static void a_job_that_waits_for_a_foreign_process_keeps_no_gpu_idle(void **state)
{
    struct virtual_machine *machine = machine_of(4, 4, LEASE_WHOLE, 0);
    machine->view.states[0].foreign_bytes = 20 * GIB;
    machine->jobs[0].demand.gpus = 4;
    assert_int_equal(first_wave_on(machine, 0xe), 3);
}

static void a_large_job_starts_under_an_endless_stream(void **state)
{
    struct virtual_machine *machine = machine_of(4, 200, LEASE_WHOLE, 0);
    for (size_t j = 0; j < machine->job_count; j++)
        machine->jobs[j].duration = 7 + j % 5;
    machine->jobs[6].demand.gpus = 4;
    virtual_run(machine);
    assert_true(machine->jobs[6].first_start < machine->jobs[100].first_start);
    virtual_destroy(machine);
}

static void a_share_is_not_starved_where_the_nearest_gpu_never_frees(void **state)
{
    struct virtual_machine *machine = machine_of(2, 400, LEASE_SHARE, 5 * GIB);
    for (size_t j = 0; j < machine->job_count; j++)
        machine->jobs[j].duration = 7 + j % 5;
    machine->jobs[0].demand.bytes = 11 * GIB;
    machine->jobs[0].duration = 1e9;
    machine->jobs[8].demand.bytes = 20 * GIB;
    virtual_run(machine);
    assert_true(machine->jobs[8].first_start < machine->jobs[100].first_start);
    virtual_destroy(machine);
}

static void gpus_are_not_kept_idle_behind_a_job_that_has_run_for_days(void **state)
{
    struct virtual_machine *machine = machine_of(4, 2000, LEASE_WHOLE, 0);
    for (size_t j = 1; j < machine->job_count; j++) {
        machine->jobs[j].arrival = 48 * HOUR;
        machine->jobs[j].duration = HOUR + j % 7 * 60;
        machine->jobs[j].demand_group = j > 1 ? 2 : 1;
    }
    machine->jobs[0].duration = 96 * HOUR;
    machine->jobs[1].demand.gpus = 4;
    virtual_run(machine);
    assert_true(machine->jobs[100].end < machine->jobs[0].end);
    assert_true(machine->jobs[1].first_start < machine->jobs[0].end + 2 * HOUR);
    virtual_destroy(machine);
}

static void priority_comes_before_age(void **state)
{
    struct virtual_machine *machine = machine_of(1, 3, LEASE_WHOLE, 0);
    machine->jobs[2].priority = 1;
    machine->jobs[0].priority = -1;
    virtual_run(machine);
    assert_float_equal(machine->jobs[2].first_start, 0, 0.01);
    assert_float_equal(machine->jobs[1].first_start, 10, 0.01);
    virtual_destroy(machine);
}

static void the_best_connected_set_is_chosen(void **state)
{
    struct virtual_machine *machine = machine_of(4, 2, LEASE_WHOLE, 0);
    machine->gpus[0].closeness[2] = machine->gpus[2].closeness[0] = 200;
    machine->gpus[1].closeness[3] = machine->gpus[3].closeness[1] = 200;
    machine->jobs[1].demand.gpus = 2;
    virtual_run(machine);
    assert_int_equal(machine->jobs[1].active.lease.gpus, 0xa);
    virtual_destroy(machine);
}

static void cores_and_ram_limit_only_those_who_ask(void **state)
{
    struct virtual_machine *machine = machine_of(4, 8, LEASE_CPU, 0);
    for (size_t j = 0; j < 4; j++) {
        machine->jobs[j].demand.cores = 30;
        machine->jobs[4 + j].demand = virtual_demand(machine, LEASE_WHOLE, 1, 0);
    }
    assert_int_equal(first_wave_on(machine, 0), 2 + 4);
    machine = machine_of(4, 4, LEASE_WHOLE, 0);
    for (size_t j = 0; j < 4; j++)
        machine->jobs[j].demand.host_mem = 100 * GIB;
    assert_int_equal(first_wave_on(machine, 0), 2);
}

static void an_exclusive_gpu_takes_one_lease(void **state)
{
    struct virtual_machine *machine = machine_of(1, 3, LEASE_SHARE, GIB);
    machine->view.states[0].exclusive = true;
    assert_int_equal(first_wave_on(machine, 0x1), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shares_pack_by_each_gpus_size),
        cmocka_unit_test(equal_fractions_always_fill_an_idle_gpu),
        cmocka_unit_test(shares_spread_before_they_pack_and_then_fit_tightly),
        cmocka_unit_test(a_job_that_waits_for_a_foreign_process_keeps_no_gpu_idle),
        cmocka_unit_test(a_large_job_starts_under_an_endless_stream),
        cmocka_unit_test(a_share_is_not_starved_where_the_nearest_gpu_never_frees),
        cmocka_unit_test(gpus_are_not_kept_idle_behind_a_job_that_has_run_for_days),
        cmocka_unit_test(priority_comes_before_age),
        cmocka_unit_test(the_best_connected_set_is_chosen),
        cmocka_unit_test(cores_and_ram_limit_only_those_who_ask),
        cmocka_unit_test(an_exclusive_gpu_takes_one_lease),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
