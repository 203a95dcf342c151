/* When the forecast says that jobs will start and end, and when it says nothing. */
#include "unit.h"

#include <math.h>

#include "base/alloc.h"
#include "sched/forecast.h"
#include "virtual.h"

#define NOW 1000.0
#define assert_after(time, seconds, slack) assert_float_equal((time)-NOW, seconds, slack)

enum { MOST = 8 };

struct scene {
    struct virtual_machine *machine;
    struct machine_view view;
    struct run_time_table table;
    struct demand demands[MOST];
    struct workload items[MOST], *workloads[MOST], *owners[MOST];
    struct active_lease actives[MOST], *leases[MOST];
    size_t count;
};

static int create_scene(void **state)
{
    struct scene *scene = *state = xcalloc(1, sizeof *scene);
    scene->machine = virtual_create(4, 24 * GIB, 1);
    scene->view = scene->machine->view;
    scene->view.leases = scene->leases;
    return 0;
}

static int destroy_scene(void **state)
{
    struct scene *scene = *state;
    for (size_t i = 0; i < scene->count; i++)
        workload_free(scene->workloads[i]);
    virtual_destroy(scene->machine);
    free(scene);
    return 0;
}

/* With `seconds` at 0, none of its jobs has ended. Equal numbers of GPUs make a demand group. */
static struct workload *add(struct scene *scene, int64_t queued, int gpus, double seconds)
{
    size_t i = scene->count++;
    if (seconds > 0)
        run_times_observe(&scene->table, i, seconds);
    scene->demands[i] = virtual_demand(scene->machine, gpus ? LEASE_WHOLE : LEASE_CPU, gpus, 0);
    scene->items[i] = (struct workload){
        .next = {&scene->demands[i], .submit_order = i + 1, .demand_group = gpus + 1},
        .run_times = run_times_find(&scene->table, i),
        .ready = queued,
    };
    return scene->workloads[i] = &scene->items[i];
}

static struct active_lease *run(struct scene *scene, struct workload *owner, int g, double age)
{
    size_t i = scene->view.lease_count++;
    struct lease lease = {owner->next.demand->kind, gpuset_of(g)};
    scene->actives[i] = sched_admit(&owner->next, &lease, NOW - age);
    scene->owners[i] = owner;
    return scene->leases[i] = &scene->actives[i];
}

static void forecast(struct scene *scene)
{
    sched_forecast(&scene->view, scene->owners, scene->workloads, scene->count, NOW);
}

static void a_job_that_is_slow_to_end_is_expected_to_take_its_grace_period(void **state)
{
    struct active_lease ending = {.ending = true, .told_at = NOW - 1, .grace = 60};
    assert_after(expected_end(&ending, NULL, NOW), 0, 0);
    assert_after(expected_end(&ending, NULL, NOW + 5), 59, 0);
}

static void a_sweep_runs_in_rounds_and_the_next_follows(void **state)
{
    struct workload *sweep = add(*state, 6, 1, 100), *next = add(*state, 1, 1, 0);
    for (int g = 0; g < 4; g++)
        run(*state, sweep, g, 10 * g);
    forecast(*state);
    assert_after(workload_start(sweep, 0), 70, 0.01);
    assert_after(workload_start(sweep, 5), 180, 0.01);
    assert_after(sweep->end, 280, 0.01);
    assert_after(workload_start(next, 0), 190, 0.01);
    assert_true(isinf(next->end));
}

static void a_million_jobs_are_not_played_one_by_one(void **state)
{
    struct scene *scene = *state;
    struct workload *gpu = add(scene, 1000000, 1, 100), *cpu = add(scene, 3000000, 0, 7);
    struct workload *last = add(scene, 1, 1, 50);
    cpu->max_parallel = 3;
    forecast(scene);
    assert_true(fabs(gpu->end - NOW - 25e6) <= 200);
    assert_true(fabs(cpu->end - NOW - 7e6) <= 14);
    assert_true(fabs(workload_start(gpu, 500000) - NOW - 12.5e6) <= 200);
    assert_true(fabs(last->end - NOW - 25e6) <= 200);
    assert_in_range(gpu->milestone_count + cpu->milestone_count, 2, 1000);
}

static void a_job_of_unknown_length_keeps_its_room(void **state)
{
    struct workload *unknown = add(*state, 0, 1, 0), *sweep = add(*state, 6, 1, 100);
    struct workload *wide = add(*state, 1, 4, 100);
    run(*state, unknown, 0, 500);
    forecast(*state);
    assert_after(sweep->end, 200, 0.01);
    assert_true(isinf(unknown->end) && isinf(workload_start(wide, 0)));
}

static void priorities_paused_gpus_and_limits_count(void **state)
{
    struct scene *scene = *state;
    struct workload *early = add(scene, 4, 1, 100), *urgent = add(scene, 1, 3, 50);
    urgent->next.priority = 1;
    early->max_parallel = 2;
    early->next.time_limit = 80;
    scene->view.states[0].status = GPU_PAUSED;
    forecast(scene);
    assert_after(urgent->end, 50, 0.01);
    assert_after(early->end, 50 + 2 * 80, 0.01);
}

static void a_reservation_lapses_though_no_job_ends(void **state)
{
    struct workload *young = add(*state, 0, 1, 3600);
    struct workload *wide = add(*state, 1, 4, 100), *small = add(*state, 1, 1, 100);
    run(*state, young, 0, 1);
    forecast(*state);
    assert_after(workload_start(small, 0), 60, 2);
    assert_after(workload_start(wide, 0), 3599, 0.01);
}

static void dependents_and_followers_wait_for_their_jobs(void **state)
{
    struct workload *train = add(*state, 40000, 1, 90), *test = add(*state, 0, 1, 10);
    struct workload *sum = add(*state, 1, 0, 5), *held = add(*state, 1, 0, 5);
    test->leader = train;
    test->following = 40000;
    test->next.demand_group = 99;
    test->next.place = test->next.submit_order = 0;
    sum->after = (const struct workload *[]){train, test};
    sum->after_count = 2;
    held->incomplete = true;
    forecast(*state);
    assert_after(train->end, 1e6, 2e4);
    assert_after(test->end, 1e6, 2e4);
    assert_true(test->end > train->end && sum->end == test->end + 5);
    assert_true(isinf(held->end));
}

static void auto_jobs_go_on_at_their_present_level(void **state)
{
    struct scene *scene = *state;
    struct workload *sweep = add(scene, 6, 1, 100);
    struct speeds speeds = {.own = {.has_baseline = true, .speed = {[3] = 1.5}, .top = 3}};
    scene->demands[0].kind = LEASE_AUTO;
    scene->demands[0].allowed_gpus = gpuset_of(0);
    for (int i = 0; i < 3; i++) {
        struct active_lease *active = run(scene, sweep, 0, 100);
        active->forecast.speeds = &speeds;
        active->progress.company.leases = 3;
        active->progress.updated_at = NOW;
        active->work_done = 50;
    }
    forecast(scene);
    assert_after(sweep->end, 100 + 2 * 200, 0.01);
}

static void a_running_job_goes_by_the_runs_that_lasted_as_long(void **state)
{
    struct scene *scene = *state;
    struct active_lease active = {.started = NOW};
    run_times_observe(&scene->table, 7, 10);
    run_times_observe(&scene->table, 7, 100);
    const struct run_times *times = run_times_find(&scene->table, 7);
    assert_after(expected_end(&active, times, NOW + 5), 55, 0.01);
    assert_after(expected_end(&active, times, NOW + 20), 100, 0.01);
    assert_after(expected_end(&active, times, NOW + 110), 120, 0.01);
    assert_true(isinf(expected_end(&active, times, NOW + 200)));
    assert_true(isinf(expected_end(&active, NULL, NOW)));
}

static void the_table_keeps_the_latest_and_survives_a_restart(void **state)
{
    struct run_time_table *table = &((struct scene *)*state)->table, loaded = {0};
    for (int i = 1; i <= 1000; i++) {
        run_times_observe(table, UINT64_MAX, i);
        run_times_observe(table, i, 1);
    }
    json_t *json = run_times_save(table);
    json_array_append_new(json, json_pack("[isi]", 5, "unsound", -1));
    run_times_load(&loaded, json);
    json_decref(json);
    const struct run_times *times = run_times_find(&loaded, UINT64_MAX);
    assert_int_equal(times->count, RUN_TIMES_KEPT);
    assert_float_equal(times->seconds[0], 1001 - RUN_TIMES_KEPT, 0);
    assert_non_null(run_times_find(&loaded, 1000));
    assert_null(run_times_find(&loaded, 5));
}

#define scene_test(name) cmocka_unit_test_setup_teardown(name, create_scene, destroy_scene)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_that_is_slow_to_end_is_expected_to_take_its_grace_period),
        scene_test(a_sweep_runs_in_rounds_and_the_next_follows),
        scene_test(a_million_jobs_are_not_played_one_by_one),
        scene_test(a_job_of_unknown_length_keeps_its_room),
        scene_test(priorities_paused_gpus_and_limits_count),
        scene_test(a_reservation_lapses_though_no_job_ends),
        scene_test(dependents_and_followers_wait_for_their_jobs),
        scene_test(auto_jobs_go_on_at_their_present_level),
        scene_test(a_running_job_goes_by_the_runs_that_lasted_as_long),
        scene_test(the_table_keeps_the_latest_and_survives_a_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
