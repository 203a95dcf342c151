/* How many jobs of one demand an idle machine runs at once, and what stops one more. */
#include "unit.h"

#include "virtual.h"

#define assert_capacity(machine, demand, limit, expected_jobs, expected_wait)                      \
    do {                                                                                           \
        struct capacity capacity = sched_capacity(&(machine)->view, &(demand), limit);             \
        assert_int_equal(capacity.jobs, expected_jobs);                                            \
        assert_int_equal(capacity.limited_by, expected_wait);                                      \
    } while (0)

static int create_machine(void **state)
{
    *state = virtual_create(4, 24 * GIB, 1);
    return 0;
}

static int destroy_machine(void **state)
{
    virtual_destroy(*state);
    return 0;
}

static void whole_gpus_and_auto_jobs_are_limited_by_the_allowed_gpus(void **state)
{
    struct virtual_machine *machine = *state;
    struct demand whole = virtual_demand(machine, LEASE_WHOLE, 1, 0);
    struct demand three = virtual_demand(machine, LEASE_WHOLE, 3, 0);
    struct demand learned = virtual_demand(machine, LEASE_AUTO, 1, 0);
    assert_capacity(machine, whole, 100, 4, WAIT_GPUS);
    assert_capacity(machine, three, 100, 1, WAIT_GPUS);
    assert_capacity(machine, learned, 100, 4, WAIT_GPUS);
    whole.allowed_gpus = three.allowed_gpus = 0x5;
    assert_capacity(machine, whole, 100, 2, WAIT_GPUS);
    assert_capacity(machine, three, 100, 0, WAIT_GPUS);
}

static void shares_are_counted_for_each_gpu(void **state)
{
    struct virtual_machine *machine = *state;
    struct demand share = virtual_demand(machine, LEASE_SHARE, 1, 8 * GIB);
    struct demand quarter = virtual_demand(machine, LEASE_SHARE, 1, 0);
    quarter.fraction = 0.25;
    assert_capacity(machine, share, 100, 4 * 2, WAIT_GPUS); /* The driver's reserve costs one. */
    machine->view.states[0].capacity = 80 * GIB;
    machine->view.states[1].exclusive = true;
    assert_capacity(machine, share, 100, 10 + 1 + 2 + 2, WAIT_GPUS);
    assert_capacity(machine, quarter, 100, 4 + 1 + 4 + 4, WAIT_GPUS);
}

static void cores_and_host_memory_are_named_when_they_run_out_first(void **state)
{
    struct virtual_machine *machine = *state;
    struct demand demand = virtual_demand(machine, LEASE_CPU, 0, 0);
    demand.cores = 10;
    assert_capacity(machine, demand, 100, 6, WAIT_CORES);
    demand.host_mem = 100 * GIB;
    assert_capacity(machine, demand, 100, 2, WAIT_HOST_MEM);
}

static void the_count_stops_at_the_limit(void **state)
{
    struct virtual_machine *machine = *state;
    struct demand whole = virtual_demand(machine, LEASE_WHOLE, 1, 0);
    for (size_t limit = 0; limit <= 4; limit++)
        assert_capacity(machine, whole, limit, limit, WAIT_NONE);
}

static void our_own_jobs_do_not_count_and_the_view_is_unchanged(void **state)
{
    struct virtual_machine *machine = *state;
    struct demand whole = virtual_demand(machine, LEASE_WHOLE, 1, 0);
    struct active_lease running = {.lease = {LEASE_WHOLE, 0x3}};
    machine->view.leases[machine->view.lease_count++] = &running;
    machine->view.states[2].status = GPU_CLEARING;
    assert_capacity(machine, whole, 100, 4, WAIT_GPUS);
    assert_int_equal(machine->view.lease_count, 1);
    assert_ptr_equal(machine->view.leases[0], &running);
    assert_int_equal(machine->view.states[2].status, GPU_CLEARING);
}

static void foreign_processes_claims_and_unusable_gpus_count(void **state)
{
    struct virtual_machine *machine = *state;
    struct demand whole = virtual_demand(machine, LEASE_WHOLE, 1, 0);
    struct demand share = virtual_demand(machine, LEASE_SHARE, 1, 5 * GIB);
    machine->view.states[0].foreign_bytes = 10 * GIB;
    machine->view.states[1].claims = 1;
    machine->view.states[1].claimed = 15 * GIB;
    machine->view.states[2].status = GPU_PAUSED;
    machine->view.states[3].status = GPU_OUT_OF_SERVICE;
    assert_capacity(machine, whole, 100, 0, WAIT_GPUS);
    assert_capacity(machine, share, 100, 2 + 1, WAIT_GPUS);
}

#define machine_test(test) cmocka_unit_test_setup_teardown(test, create_machine, destroy_machine)

int main(void)
{
    const struct CMUnitTest tests[] = {
        machine_test(whole_gpus_and_auto_jobs_are_limited_by_the_allowed_gpus),
        machine_test(shares_are_counted_for_each_gpu),
        machine_test(cores_and_host_memory_are_named_when_they_run_out_first),
        machine_test(the_count_stops_at_the_limit),
        machine_test(our_own_jobs_do_not_count_and_the_view_is_unchanged),
        machine_test(foreign_processes_claims_and_unusable_gpus_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
