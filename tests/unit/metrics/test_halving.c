#include "unit.h"

#include <math.h>
#include <stdio.h>

#include "base/alloc.h"
#include "metrics/metrics.h"
#include "sweep/halving.h"
#include "sweep/random.h"

enum { TRIALS = 64, STEPS = 100, SWEEPS = 50 };

static void assert_rungs(const char *text, const int64_t *expected, size_t count)
{
    struct rungs rungs;
    assert_int_equal(rungs_parse(text, &rungs, NULL), 0);
    assert_memory_equal(rungs.steps, expected, count * sizeof *expected);
}

static void the_option(void **state)
{
    assert_rungs(NULL, (int64_t[]){3, 6, 12, 24}, 4);
    assert_rungs("3:3:9", (int64_t[]){3, 9, INT64_MAX}, 3);
    assert_rungs("3.703703:3:100", (int64_t[]){3, 11, 33, 100, INT64_MAX}, 5);
    assert_rungs("1:1.5", (int64_t[]){1, 2, 3, 4, 5, 7}, 6);

    static const char *const bad[] = {"3", "3:", "0:2", "3:1", "3:2:1", "3:2:9:1", "a:b"};
    for (size_t i = 0; i < LENGTH(bad); i++) {
        struct error err;
        assert_int_equal(rungs_parse(bad[i], &(struct rungs){0}, &err), -1);
        assert_true(err.refused);
        assert_contains(err.text, "--rungs");
    }
}

static void the_worse_part_is_stopped(void **state)
{
    double values[2][500];
    for (int maximize = 0; maximize < 2; maximize++) {
        struct halving *halving = halving_create(maximize, 2 + maximize);
        for (size_t i = 0; i < LENGTH(values[0]); i++)
            for (size_t rung = 0; rung < LENGTH(values); rung++) {
                /* This makes many ties. */
                double value = values[rung][i] = random_bits(rung, i) % 100;
                size_t better = 0;
                for (size_t j = 0; j < i; j++)
                    better += maximize ? values[rung][j] > value : values[rung][j] < value;
                assert_int_equal(halving_report(halving, i, rung, value),
                                 (2 + maximize) * better > i);
            }
        halving_destroy(halving);
    }
}

static void nan_always_loses(void **state)
{
    for (int maximize = 0; maximize < 2; maximize++) {
        struct halving *halving = halving_create(maximize, 2);
        assert_true(halving_report(halving, 1, 0, NAN));
        assert_true(halving_report(halving, 2, 0, NAN));
        assert_false(halving_report(halving, 3, 0, maximize ? -1e300 : 1e300));
        assert_false(halving_report(halving, 3, SIZE_MAX, 1));
        halving_destroy(halving);
    }
}

static void a_trial_never_competes_with_itself(void **state)
{
    struct halving *halving = halving_create(false, 2);
    for (int value = 1; value <= 5; value++)
        assert_false(halving_report(halving, 1, 0, value));
    assert_false(halving_report(halving, 2, 0, 4));
    assert_true(halving_report(halving, 1, 0, 5));
    assert_false(halving_report(halving, 1, 0, 3));
    assert_true(halving_report(halving, 2, 0, 4));
    halving_destroy(halving);
}

/* Each trial's loss falls to a minimum at its own rate, with noise, so that curves cross. */
static double loss_at(uint64_t trial, int step)
{
    double least = random_fraction(trial, 0), rate = 0.15 + 0.05 * random_fraction(trial, 1);
    return least + exp(-rate * step) + 0.02 * random_fraction(trial, 1 + step);
}

/* Returns the steps that the trial ran for. */
static int run_trial(struct halving *halving, uint64_t trial)
{
    struct metrics *metrics = metrics_create((struct metrics_options){.watch = "loss"}, NULL);
    int step = 0;
    for (size_t judged = 0, stopped = false; step < STEPS && !stopped;) {
        char line[40];
        metrics_feed(metrics, line,
                     snprintf(line, sizeof line, "loss: %f\n", loss_at(trial, ++step)));
        if (metrics_rung_count(metrics) > judged) {
            json_t *rungs = metrics_rungs(metrics, &(int){0});
            stopped = halving_report(halving, trial, judged,
                                     json_real_value(json_array_get(rungs, judged)));
            judged++;
            json_decref(rungs);
        }
    }
    metrics_destroy(metrics);
    return step;
}

static void the_best_trial_survives_and_most_work_is_saved(void **state)
{
    int work = 0, winners_kept = 0;
    for (uint64_t sweep = 0; sweep < SWEEPS; sweep++) {
        struct halving *halving = halving_create(false, 2);
        double best = INFINITY, best_kept = INFINITY;
        for (uint64_t trial = sweep * TRIALS; trial < (sweep + 1) * TRIALS; trial++) {
            int steps = run_trial(halving, trial);
            work += steps;
            best = fmin(best, loss_at(trial, STEPS));
            if (steps == STEPS)
                best_kept = fmin(best_kept, loss_at(trial, STEPS));
        }
        assert_true(best_kept - best < 0.05);
        winners_kept += best_kept == best;
        halving_destroy(halving);
    }
    print_message("kept the winner of %d in %d sweeps, for %d%% of the work\n", winners_kept,
                  SWEEPS, 100 * work / (SWEEPS * TRIALS * STEPS));
    assert_true(winners_kept >= SWEEPS * 9 / 10);
    assert_true(work < SWEEPS * TRIALS * STEPS / 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_option),
        cmocka_unit_test(the_worse_part_is_stopped),
        cmocka_unit_test(nan_always_loses),
        cmocka_unit_test(a_trial_never_competes_with_itself),
        cmocka_unit_test(the_best_trial_survives_and_most_work_is_saved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
