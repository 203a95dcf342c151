/* Which preemptible jobs give way. A search of every set of jobs judges the policy's choice. */
#include "unit.h"

#include "base/alloc.h"
#include "draws.h"
#include "sched/preempt.h"
#include "virtual.h"

enum { GPUS = 3, MOST_RUNNING = 12 };

#define NOW 1000.0

static struct virtual_machine *machine;
static struct active_lease running[MOST_RUNNING];

static int create_machine(void **state)
{
    machine = virtual_create(GPUS, 24 * GIB, MOST_RUNNING);
    return 0;
}

static int destroy_machine(void **state)
{
    virtual_destroy(machine);
    return 0;
}

/* Each job is younger than those before it. A size of 0 is a whole GPU. */
static struct active_lease *run(gpuset gpus, int gibibytes)
{
    size_t i = machine->view.lease_count++;
    running[i] = (struct active_lease){
        .lease = {gibibytes ? LEASE_SHARE : LEASE_WHOLE, gpus, gibibytes * GIB},
        .submit_order = i + 1,
        .started = i + 1,
        .preemptible = true};
    return machine->view.leases[i] = &running[i];
}

static struct demand demand_for(int gpus, int gibibytes)
{
    return virtual_demand(machine, gibibytes ? LEASE_SHARE : LEASE_WHOLE, gpus, gibibytes * GIB);
}

static struct candidate waiting(const struct demand *demand, int priority, int queued)
{
    return (struct candidate){demand, priority, .submit_order = 100 + priority,
                              .demand_group = priority, .queued = queued};
}

/* Returns a bit for each running job that gives way. */
static unsigned victims_for(struct candidate **candidates, size_t count)
{
    struct preemption *all = NULL;
    unsigned set = 0;
    assert_null(sched_place(&machine->view, candidates, count, NOW, &(struct lease){0}));
    for (size_t i = sched_preempt(&machine->view, candidates, count, NOW, &all); i-- > 0;)
        set |= 1U << (all[i].victim - running);
    free(all);
    return set;
}

static unsigned victims(struct demand demand, int queued)
{
    struct candidate candidate = waiting(&demand, 1, queued);
    return victims_for((struct candidate *[]){&candidate}, 1);
}

static void the_youngest_go_and_one_for_each_waiting_job(void **state)
{
    for (int g = 0; g < GPUS; g++)
        run(gpuset_of(g), 0);
    assert_int_equal(victims(demand_for(1, 0), 1), 0x4);
    assert_int_equal(victims(demand_for(1, 0), 2), 0x6);
    assert_int_equal(victims(demand_for(1, 0), 1000), 0x7);
    assert_int_equal(victims(demand_for(1, 10), 2), 0x4);
    running[2].priority = 1;
    running[1].preemptible = false;
    assert_int_equal(victims(demand_for(1, 0), 1000), 0x1);
    assert_int_equal(victims(demand_for(2, 0), 1), 0);
}

static void one_old_job_goes_before_several_young_ones(void **state)
{
    run(0x6, 0)->preemptible = false;
    run(0x1, 11);
    for (int i = 0; i < 3; i++)
        run(0x1, 4);
    assert_int_equal(victims(demand_for(1, 10), 1), 0x2);
    assert_int_equal(victims(demand_for(1, 4), 1), 0x10);
    assert_int_equal(victims(demand_for(1, 15), 1), 0x12);
}

static void room_that_is_on_its_way_counts(void **state)
{
    for (int g = 0; g < GPUS; g++)
        run(gpuset_of(g), 0);
    running[0].ending = true;
    assert_int_equal(victims(demand_for(1, 0), 1), 0);
    assert_int_equal(victims(demand_for(2, 0), 1), 0x4);
    machine->view.lease_count--;
    machine->view.states[2] =
        (struct gpu_view){GPU_CLEARING, .capacity = 23 * GIB, .foreign_bytes = 20 * GIB};
    assert_int_equal(victims(demand_for(2, 0), 1), 0);
}

static void jobs_of_unknown_size_get_room_for_one_until_it_has_shown_that(void **state)
{
    for (int g = 0; g < GPUS; g++)
        run(gpuset_of(g), 0);
    struct demand demand = virtual_demand(machine, LEASE_AUTO, 1, 0);
    assert_int_equal(victims(demand, 3), 0x4);
    running[2] = sched_admit(&(struct candidate){&demand, .demand_group = 1},
                             &(struct lease){LEASE_AUTO, 0x4, 23 * GIB}, NOW);
    assert_int_equal(victims(demand, 2), 0);
}

static void no_job_goes_for_room_that_an_earlier_job_would_reserve(void **state)
{
    run(0x1, 0)->preemptible = false;
    run(0x2, 0);
    run(0x4, 0);
    struct demand pair = demand_for(2, 0), one = demand_for(1, 0);
    pair.allowed_gpus = 0x5;
    struct candidate first = waiting(&pair, 2, 1), second = waiting(&one, 1, 1);
    assert_int_equal(victims_for((struct candidate *[]){&first, &second}, 2), 0x2);
}

static void jobs_go_for_their_cores_and_ram_as_well(void **state)
{
    for (int g = 0; g < GPUS; g++)
        run(gpuset_of(g), 0)->lease.host_mem = g == 0 ? 60 * GIB : GIB;
    struct demand demand = demand_for(1, 0);
    demand.host_mem = 50 * GIB;
    demand.host_mem_limit = 64 * GIB;
    assert_int_equal(victims(demand, 1), 0x1);
}

static bool fits_without(const struct demand *demand, unsigned ended)
{
    struct active_lease *kept[MOST_RUNNING];
    struct machine_view view = machine->view;
    struct candidate candidate = {demand}, *candidates[] = {&candidate};
    view.leases = kept;
    view.lease_count = 0;
    for (size_t i = 0; i < machine->view.lease_count; i++)
        if (!(ended >> i & 1))
            kept[view.lease_count++] = &running[i];
    return sched_place(&view, candidates, 1, NOW, &(struct lease){0});
}

/* Returns a bit for each job that is preemptible. */
static unsigned fill_at_random(uint64_t *seed)
{
    int room[GPUS] = {23, 23, 23};
    unsigned preemptible = 0;
    machine->view.lease_count = 0;
    for (int i = 0; i < MOST_RUNNING; i++) {
        int g = draw_below(seed, GPUS), size = 1 + draw_below(seed, 12);
        if (size > room[g])
            continue;
        room[g] -= size;
        struct active_lease *active = run(gpuset_of(g), size);
        active->preemptible = draw_below(seed, 5) > 0;
        preemptible |= (unsigned)active->preemptible << (active - running);
    }
    return preemptible;
}

static void no_smaller_set_would_do_and_no_job_could_be_swapped_for_a_younger(void **state)
{
    uint64_t seed = 1;
    int preempted = 0;
    for (int round = 0; round < 300; round++) {
        unsigned preemptible = fill_at_random(&seed);
        struct demand demand = demand_for(1 + draw_below(&seed, 2), draw_below(&seed, 24));
        if (fits_without(&demand, 0))
            continue;
        unsigned chosen = victims(demand, 1);
        assert_int_equal(chosen & ~preemptible, 0);
        assert_int_equal(chosen != 0, fits_without(&demand, preemptible));
        assert_int_equal(chosen != 0, fits_without(&demand, chosen));
        preempted += chosen != 0;
        for (unsigned set = preemptible; chosen && set; set = (set - 1) & preemptible) {
            int fewer = __builtin_popcount(chosen) - __builtin_popcount(set);
            bool younger = fewer == 0 && __builtin_popcount(set ^ chosen) == 2 && set > chosen;
            if ((fewer > 0 || younger) && fits_without(&demand, set))
                fail_msg("round %d ends %#x, though %#x would do", round, chosen, set);
        }
    }
    assert_true(preempted > 100);
}

#define machine_test(test) cmocka_unit_test_setup_teardown(test, create_machine, destroy_machine)

int main(void)
{
    const struct CMUnitTest tests[] = {
        machine_test(the_youngest_go_and_one_for_each_waiting_job),
        machine_test(one_old_job_goes_before_several_young_ones),
        machine_test(room_that_is_on_its_way_counts),
        machine_test(jobs_of_unknown_size_get_room_for_one_until_it_has_shown_that),
        machine_test(no_job_goes_for_room_that_an_earlier_job_would_reserve),
        machine_test(jobs_go_for_their_cores_and_ram_as_well),
        machine_test(no_smaller_set_would_do_and_no_job_could_be_swapped_for_a_younger),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
