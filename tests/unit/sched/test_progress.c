/* Tests how one job's signals become rates, and how many jobs' rates become a curve. */
#include <math.h>

#include "unit.h"

#include "base/alloc.h"
#include "sched/progress.h"

struct job {
    struct progress progress;
    struct speed_model *model;
    double now, count;
};

static int set_up(void **state)
{
    struct job *job = *state = xcalloc(1, sizeof *job);
    job->model = speed_model_create();
    progress_begin(&job->progress, 1, 0, 0);
    return 0;
}

static int tear_down(void **state)
{
    speed_model_destroy(((struct job *)*state)->model);
    free(*state);
    return 0;
}

/* Steps at `rate` for a time, and is read every 50 ms. */
static void work(struct job *job, int level, double rate, double seconds)
{
    for (long i = 0; i < lround(seconds / 0.05); i++) {
        struct speed_record record;
        job->now += 0.05;
        job->count += rate * 0.05;
        progress_note(&job->progress, SIGNAL_STEPS, (struct progress_mark){job->count, job->now});
        progress_advance(&job->progress, &(struct company){level, level}, job->now);
        while (progress_take_record(&job->progress, &record))
            speed_model_observe(job->model, &record);
    }
}

static void assert_speed(struct speed_model *model, int level, double expected)
{
    assert_float_equal(speed_model_fit(model)->own.speed[level], expected, 0.05 * expected);
}

static void a_job_is_compared_with_itself(void **state)
{
    struct job *job = *state;
    work(job, 1, 100, 1);
    assert_int_equal(speed_model_fit(job->model)->own.width, 2);
    work(job, 2, 30, 1);
    assert_speed(job->model, 2, 0.6);
    assert_int_equal(speed_model_fit(job->model)->own.width, 1);
}

static void warm_up_is_not_the_baseline(void **state)
{
    struct job *job = *state;
    work(job, 1, 50, 3);
    work(job, 1, 100, 2);
    work(job, 2, 50, 3);
    assert_speed(job->model, 2, 1);
}

static void a_pause_is_not_a_loss(void **state)
{
    struct job *job = *state;
    work(job, 1, 100, 4);
    work(job, 2, 100, 1);
    work(job, 2, 0, 20);
    work(job, 2, 100, 8);
    assert_speed(job->model, 2, 2);
}

/* Each burst is at full speed, and longer than a window. */
static void the_stalls_of_a_starved_loader_count(void **state)
{
    struct job *job = *state;
    work(job, 1, 100, 2);
    for (int i = 0; i < 12; i++) {
        work(job, 2, 0, 3);
        work(job, 2, 100, 1);
    }
    assert_speed(job->model, 2, 0.5);
}

static void a_later_phase_of_training_is_not_blamed_on_sharing(void **state)
{
    struct job *job = *state;
    work(job, 1, 100, 2);
    work(job, 2, 100, 600);
    work(job, 2, 20, 600);
    work(job, 3, 20, 60);
    assert_speed(job->model, 3, 3);
}

static void steps_that_sharing_makes_rare_are_still_used(void **state)
{
    struct job *job = *state;
    progress_note(&job->progress, SIGNAL_LAUNCHES, (struct progress_mark){1, 0});
    for (int step = 0; step < 60; step++) {
        work(job, step < 20 ? 1 : 2, 0, step < 20 ? 7.95 : 31.95);
        work(job, step < 20 ? 1 : 2, 20, 0.05);
    }
    assert_speed(job->model, 2, 0.5);
}

static void absurd_steps_are_ignored(void **state)
{
    struct job *job = *state;
    work(job, 1, 1e306, 100);
    assert_int_equal(speed_model_fit(job->model)->own.signal, SIGNAL_NONE);
}

static void observe(struct speed_model *model, uint64_t key, int level, double rate)
{
    speed_model_observe(
        model,
        &(struct speed_record){key, SIGNAL_STEPS, false, 1, {{level, log(level * rate), 1e-3}}});
}

static void different_jobs_are_compared_only_if_they_prove_alike(void **state)
{
    struct speed_model *alike = ((struct job *)*state)->model, *unlike = speed_model_create();
    for (int i = 0; i < 8; i++) {
        observe(alike, i, 1 + i % 2, i % 2 ? 25 : 100);
        observe(unlike, i, 1 + i % 2, (i % 2 ? 25 : 100) * pow(4, i / 2.0));
    }
    assert_speed(alike, 2, 0.5);
    assert_int_equal(speed_model_fit(alike)->own.width, 1);
    assert_int_equal(speed_model_fit(unlike)->own.top, 1);
    assert_int_equal(speed_model_fit(unlike)->own.width, 2);
    speed_model_destroy(unlike);
}

static void brief_jobs_that_keep_one_rate_let_the_level_rise(void **state)
{
    struct speed_model *model = ((struct job *)*state)->model;
    observe(model, 1, 1, 100);
    observe(model, 2, 2, 99);
    assert_int_equal(speed_model_fit(model)->own.best, 1);
    assert_int_equal(speed_model_fit(model)->own.width, 4);
}

static void damaged_records_are_skipped(void **state)
{
    static const char text[] =
        "[null, 3, [], [9,0,false,false,0,[]], [0,0,false,false,0,[[0,1,0.001]]],"
        " [0,0,false,false,0,[[33,1,0.001]]], [0,0,false,false,0,[[2,1e300,0.001]]],"
        " [0,0,false,false,0,[[2,1,0]]], [0,0,false,false,0,[[2,1]]],"
        " [0,0,false,false,0,[[1,1,0.001],[2,1.5,0.001]]]]";
    struct speed_model *model = ((struct job *)*state)->model;
    json_t *json = json_read(text, sizeof text - 1, NULL);
    speed_model_load(model, json);
    json_decref(json);
    json = speed_model_save(model);
    assert_int_equal(json_array_size(json), 1);
    json_decref(json);
    assert_speed(model, 2, exp(0.5));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_job_is_compared_with_itself, set_up, tear_down),
        cmocka_unit_test_setup_teardown(warm_up_is_not_the_baseline, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_pause_is_not_a_loss, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_stalls_of_a_starved_loader_count, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_later_phase_of_training_is_not_blamed_on_sharing, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(steps_that_sharing_makes_rare_are_still_used, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(absurd_steps_are_ignored, set_up, tear_down),
        cmocka_unit_test_setup_teardown(different_jobs_are_compared_only_if_they_prove_alike,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(brief_jobs_that_keep_one_rate_let_the_level_rise, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(damaged_records_are_skipped, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
