/* Which points the search proposes at all: they lie in the space, and none comes twice. */
#include "fixture.h"

#include <stdio.h>

static void assert_inside(const struct tpe_dimension *dimension, double x)
{
    bool inside = x >= dimension->low && x <= dimension->high;
    if (dimension->choices) {
        inside = x >= 0 && x == floor(x) && (int64_t)x < dimension->choices;
    } else if (dimension->step) {
        double steps = (x - dimension->low) / dimension->step;
        inside &= fabs(steps - round(steps)) < 1e-6;
    }
    if (!inside)
        fail_msg("%.17g is not in the dimension", x);
}

static double six_digits(double x)
{
    char text[32];
    snprintf(text, sizeof text, "%.6g", x);
    return strtod(text, NULL);
}

static struct tpe_result any_result(uint64_t index)
{
    double loss = random_fraction(1, index);
    const struct tpe_result results[] = {done(loss), done(loss), pruned(loss, 1), failed, running};
    return results[random_bits(2, index) % LENGTH(results)];
}

/* Checks each of at most `most` proposals, and returns how many there were. */
static size_t propose(const struct tpe_dimension *space, size_t count, size_t most, bool rounds)
{
    struct tpe *tpe = tpe_create(space, count);
    double *points = xcalloc(most * count, sizeof *points), *point = points;
    size_t made = 0;
    for (; made < most && tpe_ask(tpe, 7, made, point); made++, point += count) {
        for (size_t j = 0; j < count; j++) {
            assert_inside(&space[j], point[j]);
            point[j] = rounds ? six_digits(point[j]) : point[j];
        }
        for (const double *earlier = points; earlier < point; earlier += count)
            assert_memory_not_equal(earlier, point, count * sizeof *point);
        tpe_tell(tpe, made, point, any_result(made));
    }
    free(points);
    tpe_destroy(tpe);
    return made;
}

static void a_finite_space_gives_each_point_once(void **state)
{
    const struct tpe_dimension space[] = {{3}, {0, -0.3, 0.4, 0.1}, {1}, {0, 1, 29, 2, true}};
    assert_int_equal(propose(space, LENGTH(space), 1000, true), 3 * 8 * 15);
    assert_int_equal(propose(&space[2], 1, 1000, true), 1);

    /* Half a step below the lowest value has no logarithm. */
    assert_int_equal(propose(&(struct tpe_dimension){0, 1, 91, 10, true}, 1, 1000, true), 10);
    assert_int_equal(propose(&(struct tpe_dimension){0, 1, 500, 1, true}, 1, 1000, true), 500);
}

static void steps_finer_than_a_double_run_out(void **state)
{
    struct tpe_dimension dimension = {0, 0x1p100, 0x1p100 + 0x1p50, 1};
    assert_int_equal(propose(&dimension, 1, 1000, false), 5);
}

static void extreme_dimensions_work(void **state)
{
    const struct tpe_dimension space[] = {
        {INT64_C(1000000000000000000)},
        {0, 0, 1e18, 1},
        {0, 1, 1e18, 1, true},
        {0, -1e150, 1e150},
        {0, DBL_TRUE_MIN, 1e150, 0, true},
        {0, 0, 1e-310},
        {0, 1e150, 1.00000000001e150, 0, true},
        {0, 0, 999 * DBL_TRUE_MIN, DBL_TRUE_MIN},
        {0, DBL_TRUE_MIN, 999 * DBL_TRUE_MIN, DBL_TRUE_MIN, true},
        {0, 0x1p-1074, 0x1p400, 0x1p390, true},
    };
    for (size_t j = 0; j < LENGTH(space); j++)
        assert_int_equal(propose(&space[j], 1, 60, false), 60);

    struct tpe_dimension widest[TPE_MAX_DIMENSIONS];
    for (size_t j = 0; j < LENGTH(widest); j++)
        widest[j] = space[j % LENGTH(space)];
    assert_int_equal(propose(widest, LENGTH(widest), 40, false), 40);
}

static void rounded_reals_do_not_repeat(void **state)
{
    const struct tpe_dimension space[] = {{0, 0, 1}, {0, 1e-5, 1e-1, 0, true}};
    for (size_t j = 0; j < LENGTH(space); j++)
        assert_int_equal(propose(&space[j], 1, 400, true), 400);
}

static void only_foreign_points_are_free(void **state)
{
    enum { POINTS = 5000, SPARED = 1234 };
    struct tpe *tpe = tpe_create(&(struct tpe_dimension){POINTS}, 1);
    for (int key = 0; key < POINTS; key++)
        tpe_tell(tpe, key, &(double){key}, any_result(key));
    double point, spared = SPARED;
    assert_false(tpe_ask(tpe, 1, 0, &point));

    const struct tpe_result foreign = {TPE_DONE, .foreign = true}, taking[] = {running, unknown};
    for (size_t i = 0; i < LENGTH(taking); i++) {
        tpe_tell(tpe, SPARED, &spared, foreign);
        assert_true(tpe_ask(tpe, 1, i, &point) && point == spared);
        tpe_tell(tpe, SPARED, &spared, taking[i]);
        assert_false(tpe_ask(tpe, 1, i, &point));
    }

    /* A point stays taken while any of its trials takes it. */
    tpe_tell(tpe, POINTS, &spared, running);
    tpe_tell(tpe, SPARED, &spared, foreign);
    assert_false(tpe_ask(tpe, 1, 0, &point));
    tpe_destroy(tpe);
}

static void the_first_trials_cover_every_axis(void **state)
{
    const struct tpe_dimension space[] = {{0, 0, 10}, {0, 1, 1e10, 0, true}, {10}};
    struct tpe *tpe = tpe_create(space, LENGTH(space));
    unsigned tenths[LENGTH(space)] = {0};
    for (int index = 0; index < 10; index++) {
        double point[LENGTH(space)];
        assert_true(tpe_ask(tpe, 3, index, point));
        tpe_tell(tpe, index, point, running);
        for (size_t j = 0; j < LENGTH(space); j++)
            tenths[j] |= 1U << (int)(space[j].log ? log10(point[j]) : point[j]);
    }
    for (size_t j = 0; j < LENGTH(space); j++)
        assert_int_equal(tenths[j], 0x3ff);
    tpe_destroy(tpe);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_finite_space_gives_each_point_once),
        cmocka_unit_test(steps_finer_than_a_double_run_out),
        cmocka_unit_test(extreme_dimensions_work),
        cmocka_unit_test(rounded_reals_do_not_repeat),
        cmocka_unit_test(only_foreign_points_are_free),
        cmocka_unit_test(the_first_trials_cover_every_axis),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
