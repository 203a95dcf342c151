/* Tests packing by measured speed on a virtual clock, with jobs from seconds to days. */
#include <math.h>

#include "unit.h"

#include "base/alloc.h"
#include "virtual.h"

#define each_job(machine)                                                                          \
    for (struct virtual_job *job = (machine)->jobs; job < (machine)->jobs + (machine)->job_count;  \
         job++)

struct outcome {
    double over_whole; /* The speed, relative to a GPU a trial. */
    int restarts, timeouts;
    int most; /* The most trials that were on one GPU at once. */
    struct speed_curve curve;
};

static void note_most(struct virtual_machine *machine, const struct virtual_job *job)
{
    struct outcome *outcome = machine->data;
    int count = 0;
    for (size_t i = 0; i < machine->view.lease_count; i++)
        count += machine->view.leases[i]->lease.gpus == job->active.lease.gpus;
    outcome->most = MAX(outcome->most, count);
}

/* Runs and frees the machine. */
static struct outcome run(struct virtual_machine *machine)
{
    struct outcome outcome = {0};
    double work = 0;
    machine->data = &outcome;
    machine->granted = note_most;
    double seconds = virtual_run(machine);
    each_job (machine) {
        assert_true(job->finished && !job->out_of_memory);
        outcome.restarts += job->restarts;
        outcome.timeouts += job->timed_out;
        work += job->duration;
    }
    outcome.over_whole = work / machine->gpu_count / seconds;
    outcome.curve = speed_model_fit(machine->speeds)->own;
    print_message("%.2f times as fast, up to %d a GPU, %d restarted\n", outcome.over_whole,
                  outcome.most, outcome.restarts);
    virtual_destroy(machine);
    return outcome;
}

static struct virtual_machine *sweep_of(size_t trials, double duration, double load, double sharing)
{
    return busy_sweep_create(&(struct busy_sweep){2, trials, duration, load, sharing}, 0, 1);
}

/* Gives a new sweep what an earlier one has saved, and frees that one. */
static struct virtual_machine *after(struct virtual_machine *earlier, struct virtual_machine *later)
{
    virtual_run(earlier);
    json_t *saved = speed_model_save(earlier->speeds);
    speed_model_load(later->speeds, saved);
    speed_model_begin_sweep(later->speeds);
    json_decref(saved);
    virtual_destroy(earlier);
    return later;
}

static const double durations[] = {4, MINUTE, HOUR, 2 * DAY};

static void trials_that_look_busy_but_gain_are_packed(void **state)
{
    for (size_t i = 0; i < LENGTH(durations); i++)
        assert_true(run(sweep_of(16, durations[i], 100, 1 / 1.7)).over_whole > 1.5);
}

static void trials_that_look_idle_but_lose_are_kept_apart(void **state)
{
    for (size_t i = 0; i < LENGTH(durations); i++) {
        struct outcome outcome = run(sweep_of(16, durations[i], 12, 1 / 0.06));
        assert_true(outcome.over_whole > 0.95);
        assert_int_equal(outcome.restarts, 2);
        assert_int_equal(outcome.most, 2);
        assert_true(fabs(outcome.curve.speed[2] - 0.5) < 0.1);
    }
}

static void auto_is_near_the_best_fixed_number(void **state)
{
    static const double cells[][2] = {
        {12, TYPICAL}, {30, FRIENDLY}, {50, TYPICAL}, {70, HOSTILE}, {12, COLLAPSE}};
    for (size_t i = 0; i < LENGTH(cells); i++) {
        struct busy_sweep sweep = {4, 64, HOUR, cells[i][0], cells[i][1]};
        double seconds = busy_sweep_time(&sweep, 0, 1);
        assert_true(busy_sweep_best_time(&sweep, 1, &(int){0}) >= 0.93 * seconds);
        assert_true(busy_sweep_time(&sweep, 1, 1) >= 0.97 * seconds);
    }
}

static void a_long_sweep_learns_once_and_a_later_sweep_not_at_all(void **state)
{
    assert_int_equal(run(sweep_of(300, MINUTE, 70, COLLAPSE)).restarts, 2);
    struct outcome later =
        run(after(sweep_of(300, MINUTE, 70, COLLAPSE), sweep_of(8, MINUTE, 70, COLLAPSE)));
    assert_int_equal(later.most, 1);
}

static struct virtual_machine *without_steps(struct virtual_machine *machine, bool hide_launches)
{
    each_job (machine) {
        job->signals.prints_steps = false;
        job->signals.hides_launches = hide_launches;
    }
    return machine;
}

static void launches_serve_where_no_steps_are_printed(void **state)
{
    struct outcome loses = run(without_steps(sweep_of(16, HOUR, 12, 1 / 0.06), false));
    assert_int_equal(loses.curve.signal, SIGNAL_LAUNCHES);
    assert_true(loses.over_whole > 0.95 && loses.restarts <= 4);
    assert_true(run(without_steps(sweep_of(16, HOUR, 100, 1 / 1.7), false)).over_whole > 1.5);
}

/* The first trials validate for five minutes, at just the time when they are first joined. */
static void a_long_validation_is_not_remembered_as_a_loss(void **state)
{
    struct virtual_machine *machine = without_steps(sweep_of(64, HOUR, 12, TYPICAL), false);
    each_job (machine) {
        job->signals.validate_every = job < machine->jobs + 2 ? 460 : 0;
        job->signals.validation = 300;
    }
    struct outcome outcome = run(machine);
    assert_true(outcome.restarts > 0 && outcome.most == 8 && outcome.over_whole > 4);
}

static void a_trial_that_is_loading_data_is_not_joined_by_many(void **state)
{
    static const double idle_part[] = {0.2, 0.02, 0.04};
    for (size_t i = 0; i < LENGTH(idle_part); i++) {
        struct virtual_machine *machine = sweep_of(16, durations[i], 100, HOSTILE);
        each_job (machine)
            job->signals.idle = idle_part[i] * durations[i];
        struct outcome outcome = run(machine);
        assert_true(outcome.most <= 2 && outcome.over_whole > 0.93);
    }
}

static void trials_that_load_for_very_long_are_still_measured(void **state)
{
    struct virtual_machine *machine = sweep_of(32, HOUR, 95, COLLAPSE);
    each_job (machine)
        job->signals.idle = 20 * MINUTE;
    struct outcome outcome = run(machine);
    assert_true(outcome.curve.has_baseline && outcome.curve.width == 1);
    assert_true(outcome.over_whole > 0.9);
}

/* The second trial still loads data when the first begins to work, so that is no pair yet. */
static void a_neighbour_that_loads_data_does_not_count_as_sharing(void **state)
{
    struct virtual_machine *machine = sweep_of(16, HOUR, 95, COLLAPSE);
    each_job (machine)
        job->signals.idle = 220;
    struct outcome outcome = run(machine);
    assert_true(outcome.most == 2 && outcome.restarts == 2);
}

static void one_brief_trial_does_not_end_the_measuring(void **state)
{
    struct virtual_machine *machine = sweep_of(16, HOUR, 12, 1 / 0.06);
    machine->jobs[0].duration = 90;
    struct outcome outcome = run(machine);
    assert_true(outcome.most == 2 && outcome.over_whole > 0.9);
}

static void a_lesson_that_no_longer_holds_is_learned_again(void **state)
{
    struct virtual_machine *now_loses =
        after(sweep_of(32, HOUR, 12, TYPICAL), sweep_of(16, HOUR, 12, 1 / 0.06));
    assert_true(run(now_loses).over_whole > 0.9);

    /* A smaller model steps faster, and shares well. */
    struct virtual_machine *now_gains =
        after(sweep_of(8, HOUR, 95, COLLAPSE), sweep_of(16, HOUR, 12, TYPICAL));
    each_job (now_gains)
        job->signals.rate *= 10;
    assert_int_equal(run(now_gains).most, 8);
}

/* The disk feeds four trials at full speed, on whichever GPUs, and thrashes under more. */
static double slow_disk(const struct virtual_machine *machine, const struct virtual_job *job)
{
    (void)job;
    int readers = 0;
    for (size_t i = 0; i < machine->view.lease_count; i++)
        readers += virtual_is_computing(virtual_running(machine, i));
    return readers <= 4 ? 1 : 2.0 / readers;
}

static void a_slow_disk_limits_packing_as_a_slow_gpu_does(void **state)
{
    struct virtual_machine *machine = sweep_of(32, HOUR, 12, TYPICAL);
    machine->slow_down = slow_disk;
    struct outcome outcome = run(machine);
    assert_int_equal(outcome.curve.best, 2);
    assert_true(outcome.over_whole > 1.8);
}

static double all_but_the_oldest(const struct virtual_machine *machine,
                                 const struct virtual_job *job)
{
    for (size_t i = 0; virtual_running(machine, i) != job; i++)
        if (machine->view.leases[i]->lease.gpus == job->active.lease.gpus)
            return 0.09;
    return 1;
}

static void sharing_that_slows_only_the_newcomer_does_not_slow_the_sweep(void **state)
{
    struct virtual_machine *machine = sweep_of(32, HOUR, 12, TYPICAL);
    machine->slow_down = all_but_the_oldest;
    assert_true(run(machine).over_whole > 0.97);
}

/* Each trial that joins steps at half the rate of the one before, by its own nature. */
static void a_slower_kind_of_trial_is_not_taken_for_a_loss(void **state)
{
    struct virtual_machine *machine = sweep_of(16, HOUR, 12, TYPICAL);
    each_job (machine)
        job->signals.rate = 200 / pow(2, floor((job - machine->jobs) / 2.0));
    struct outcome outcome = run(machine);
    assert_true(outcome.most == 8 && outcome.restarts == 0);
}

static void trials_with_no_signal_pack_by_utilization(void **state)
{
    assert_int_equal(run(without_steps(sweep_of(32, HOUR, 12, TYPICAL), true)).most, 8);
    assert_int_equal(run(without_steps(sweep_of(32, HOUR, 45, TYPICAL), true)).most, 2);
    assert_int_equal(run(without_steps(sweep_of(8, HOUR, 100, FRIENDLY), true)).most, 1);
}

static void trials_with_no_signal_are_kept_apart_by_their_lengths(void **state)
{
    struct outcome later = run(after(without_steps(sweep_of(224, HOUR, 12, 1 / 0.06), true),
                                     without_steps(sweep_of(16, HOUR, 12, 1 / 0.06), true)));
    assert_int_equal(later.curve.signal, SIGNAL_DURATION);
    assert_int_equal(later.most, 1);
}

static void no_trial_misses_a_time_limit_that_it_meets_alone(void **state)
{
    for (int silent = 0; silent < 2; silent++) {
        struct virtual_machine *machine = without_steps(sweep_of(48, HOUR, 70, TYPICAL), silent);
        each_job (machine)
            job->time_limit = 1.2 * HOUR;
        struct outcome outcome = run(machine);
        assert_int_equal(outcome.timeouts, 0);
        assert_in_range(outcome.restarts, 1, 8); /* Only the first round pays. */
    }
}

static void a_trial_that_sharing_did_not_slow_runs_out_of_time_once(void **state)
{
    struct virtual_machine *machine = sweep_of(8, HOUR, 12, TYPICAL);
    each_job (machine)
        job->time_limit = HOUR / 2;
    struct outcome outcome = run(machine);
    assert_true(outcome.most == 4 && outcome.timeouts == 8 && outcome.restarts == 0);
}

static void fixed_shares_that_start_together_are_spread(void **state)
{
    for (int separate = 0; separate < 2; separate++) {
        struct virtual_machine *machine =
            busy_sweep_create(&(struct busy_sweep){4, 11, HOUR, 100, TYPICAL}, 8, 1);
        each_job (machine)
            job->demand_group = separate ? job - machine->jobs : 0;
        assert_int_equal(run(machine).most, 3);
    }
}

static void a_large_job_that_waits_gets_its_gpu_while_the_rest_spread(void **state)
{
    struct virtual_machine *machine =
        busy_sweep_create(&(struct busy_sweep){3, 12, HOUR, 12, TYPICAL}, 8, 1);
    machine->jobs[3].demand = virtual_demand(machine, LEASE_SHARE, 1, 23 * GIB);
    machine->jobs[3].demand_group = 1;
    virtual_run(machine);
    int counts[3] = {0};
    each_job (machine)
        counts[gpuset_next(job->active.lease.gpus, 0)]++;
    assert_true(machine->jobs[3].first_start < 1.05 * HOUR);
    assert_true(counts[0] == 2 && counts[1] == 5 && counts[2] == 5);
    virtual_destroy(machine);
}

/* One GPU's trials all end a little before the other's, with just enough left to fill it. */
static void the_first_gpu_to_finish_does_not_take_all_the_last_trials(void **state)
{
    struct virtual_machine *machine =
        busy_sweep_create(&(struct busy_sweep){2, 12, HOUR, 100, 1}, 4, 1);
    each_job (machine)
        job->duration = (job - machine->jobs) % 2 ? HOUR : 0.98 * HOUR;
    assert_true(run(machine).over_whole > 0.98);
}

/* A job on a whole GPU keeps the second one until `freed_at`. */
static struct outcome run_beside_another_job(double freed_at)
{
    struct virtual_machine *machine = sweep_of(3, HOUR, 100, FRIENDLY);
    machine->jobs[0] = (struct virtual_job){virtual_demand(machine, LEASE_WHOLE, 1, 0),
                                            .demand_group = 1, .duration = freed_at};
    return run(after(sweep_of(4, HOUR, 100, FRIENDLY), machine));
}

static void a_trial_moves_to_an_idle_gpu_only_if_it_has_barely_begun(void **state)
{
    struct outcome early = run_beside_another_job(5 * MINUTE);
    struct outcome late = run_beside_another_job(40 * MINUTE);
    assert_true(early.most == 2 && early.restarts == 1);
    assert_true(late.most == 2 && late.restarts == 0);
}

static void a_trial_skips_a_gpu_that_its_siblings_have_outgrown(void **state)
{
    struct virtual_machine *machine =
        busy_sweep_create(&(struct busy_sweep){2, 8, HOUR, 15, TYPICAL, 12 * GIB}, 0, 1);
    struct candidate candidate = {&machine->jobs[0].demand,
                                  .forecast = {true, true, false, {12 * GIB}, 12 * GIB}};
    machine->view.states[0].capacity = 8 * GIB;
    assert_int_equal(sched_obstacle(&machine->view, &candidate, 0, 0), OBSTACLE_UNSUITED);
    machine->view.states[1].status = GPU_PAUSED;
    assert_int_equal(sched_obstacle(&machine->view, &candidate, 0, 0), OBSTACLE_NONE);
    virtual_destroy(machine);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(trials_that_look_busy_but_gain_are_packed),
        cmocka_unit_test(trials_that_look_idle_but_lose_are_kept_apart),
        cmocka_unit_test(auto_is_near_the_best_fixed_number),
        cmocka_unit_test(a_long_sweep_learns_once_and_a_later_sweep_not_at_all),
        cmocka_unit_test(launches_serve_where_no_steps_are_printed),
        cmocka_unit_test(a_long_validation_is_not_remembered_as_a_loss),
        cmocka_unit_test(a_trial_that_is_loading_data_is_not_joined_by_many),
        cmocka_unit_test(trials_that_load_for_very_long_are_still_measured),
        cmocka_unit_test(a_neighbour_that_loads_data_does_not_count_as_sharing),
        cmocka_unit_test(one_brief_trial_does_not_end_the_measuring),
        cmocka_unit_test(a_lesson_that_no_longer_holds_is_learned_again),
        cmocka_unit_test(a_slow_disk_limits_packing_as_a_slow_gpu_does),
        cmocka_unit_test(sharing_that_slows_only_the_newcomer_does_not_slow_the_sweep),
        cmocka_unit_test(a_slower_kind_of_trial_is_not_taken_for_a_loss),
        cmocka_unit_test(trials_with_no_signal_pack_by_utilization),
        cmocka_unit_test(trials_with_no_signal_are_kept_apart_by_their_lengths),
        cmocka_unit_test(no_trial_misses_a_time_limit_that_it_meets_alone),
        cmocka_unit_test(a_trial_that_sharing_did_not_slow_runs_out_of_time_once),
        cmocka_unit_test(fixed_shares_that_start_together_are_spread),
        cmocka_unit_test(a_large_job_that_waits_gets_its_gpu_while_the_rest_spread),
        cmocka_unit_test(the_first_gpu_to_finish_does_not_take_all_the_last_trials),
        cmocka_unit_test(a_trial_moves_to_an_idle_gpu_only_if_it_has_barely_begun),
        cmocka_unit_test(a_trial_skips_a_gpu_that_its_siblings_have_outgrown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
