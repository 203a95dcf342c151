#include "fixture.h"

#include <math.h>

static json_t *read_parameter(const char *start, const char *keys)
{
    char *text = xasprintf("%sparameters: {x: {%s}}", start, keys);
    json_t *file = read_text(text, (struct typed){0});
    json_t *axis = json_incref(json_array_get(get(file, "axes"), 0));
    json_decref(file);
    free(text);
    return axis;
}

/* `expected` is a formula, or the values as JSON. */
static void assert_axis(const char *start, const char *keys, const char *expected)
{
    json_t *axis = read_parameter(start, keys);
    char *found = get(axis, "values") ? json_to_text(get(axis, "values"))
                                      : xstrdup(get_text(axis, "formula"));
    assert_string_equal(found, expected);
    free(found);
    json_decref(axis);
}

static void distributions_become_formulas(void **state)
{
    static const char *const cases[][2] = {
        {"min: 2, max: 6", "uniform:2:6:1"},
        {"min: 0, max: 0.5", "uniform:0.0:0.5"},
        {"min: 1e2, max: '1e4'", "uniform:100.0:10000.0"},
        {"distribution: uniform, min: 0, max: 1", "uniform:0.0:1.0"},
        {"distribution: int_uniform, min: 1e2, max: 1e3", "uniform:100:1000:1"},
        {"distribution: log_uniform_values, min: 1e-5, max: 1", "loguniform:1e-05:1.0"},
        {"distribution: inv_log_uniform_values, min: 0.1, max: 1", "loguniform:0.1:1.0"},
        {"distribution: log_uniform, min: -1, max: 0", "loguniform:0.367879441171442:1.0"},
        {"distribution: inv_log_uniform, min: -1, max: 0", "loguniform:1.0:2.71828182845905"},
        {"distribution: q_uniform, min: 0.1, max: 0.7, q: 0.1", "uniform:0.1:0.7:0.1"},
        {"distribution: q_uniform, min: 4, max: 36, q: 8", "uniform:8:32:8"},
        {"distribution: q_uniform, min: 0.6, max: 1.4", "[\"1\"]"},
        {"distribution: q_log_uniform, min: 2, max: 5, q: 8", "loguniform:8:152:8"},
        {"distribution: normal", "normal:0.0:1.0"},
        {"distribution: q_normal, mu: 1.5, sigma: 3, q: 2", "normal:1.5:3.0:2"},
        {"distribution: q_log_normal", "lognormal:0:1:1"},
        {"values: [a, b, c], probabilities: [0.5, 0, 0.5]", "[\"a\",\"c\"]"},
        {"values: [1, 1, 2]", "[\"1\",\"1\",\"2\"]"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_axis(RANDOM, cases[i][0], cases[i][1]);
}

static void a_grid_counts_its_values(void **state)
{
    assert_axis(GRID, "min: -1, max: 3", "range:-1:3:1");
    assert_axis(GRID, "distribution: q_uniform, min: 3, max: 11, q: 4", "range:3:7:4");
    assert_axis(GRID, "distribution: q_uniform, min: 0.1, max: 0.4, q: 0.1", "range:0.1:0.3:0.1");
    assert_axis(GRID, "values: [1e-3, 0.001, 2]", "[\"0.001\",\"2\"]");
}

static void a_logarithmic_draw_may_round_to_zero(void **state)
{
    json_t *axis =
        read_parameter(RANDOM, "distribution: q_log_uniform_values, min: 1, max: 16, q: 8");
    const double chances[] = {log(4), log(3), log(16.0 / 12)};
    assert_int_equal(json_array_size(get(axis, "values")), LENGTH(chances));
    for (size_t i = 0; i < LENGTH(chances); i++)
        assert_true(fabs(json_real_value(json_array_get(get(axis, "weights"), i)) - chances[i]) <
                    1e-12);
    json_decref(axis);
}

static void bounds_that_look_like_values_get_a_warning(void **state)
{
    assert_warns(RANDOM "parameters: {x: {distribution: log_uniform, min: 1e-5, max: 0.1}}",
                 (struct typed){0}, "write log_uniform_values");
}

static void what_cannot_be_drawn_is_refused(void **state)
{
    static const char *const cases[][3] = {
        {RANDOM, "3", "write 'x: {value: ...}'"},
        {RANDOM, "{vaules: [1]}", "did you mean 'values'?"},
        {RANDOM, "{values: 3}", "values needs a list"},
        {RANDOM, "{values: [1, '1']}", "both in quotes and without"},
        {RANDOM, "{values: [1], value: 1}", "takes no 'values'"},
        {RANDOM, "{values: [1, 2], probabilities: [1]}", "a list of 2"},
        {RANDOM, "{values: [1, 2], probabilities: [1, 1]}", "add up to 2.0"},
        {RANDOM, "{min: 1}", "x needs 'value', 'values'"},
        {RANDOM, "{min: 1, max: 1}", "below its max"},
        {RANDOM, "{min: a, max: 1}", "min needs a number"},
        {RANDOM, "{min: 1, max: 9, q: 2}", "such as q_uniform"},
        {RANDOM, "{distribution: loguniform}", "did you mean 'log_uniform'?"},
        {RANDOM, "{distribution: beta, a: 1, b: 2}", "cannot draw from a beta"},
        {RANDOM, "{distribution: int_uniform, min: 0.5, max: 2}", "whole bounds"},
        {RANDOM, "{distribution: log_uniform_values, min: 0, max: 2}", "a min above 0"},
        {RANDOM, "{distribution: log_uniform, min: 1, max: 1000}", "out of range"},
        {RANDOM, "{distribution: normal, sigma: 0}", "deviation must be above 0"},
        {GRID, "{min: 0.1, max: 0.5}", "a grid cannot list"},
        {GRID, "{values: [1], probabilities: [1]}", "a grid runs every value once"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        char *text = xasprintf("%sparameters:\n  x: %s", cases[i][0], cases[i][1]);
        assert_refused(text, "f, line 4: ");
        assert_refused(text, cases[i][2]);
        free(text);
    }
    assert_refused(GRID "parameters: {a b: {value: 1}}", "line 3: the name 'a b'");
    assert_refused(GRID "parameters:\n a.b: {value: 1}\n a: {parameters: {b: {value: 1}}}",
                   "line 5: the parameter on line 4 is also named a.b");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(distributions_become_formulas),
        cmocka_unit_test(a_grid_counts_its_values),
        cmocka_unit_test(a_logarithmic_draw_may_round_to_zero),
        cmocka_unit_test(bounds_that_look_like_values_get_a_warning),
        cmocka_unit_test(what_cannot_be_drawn_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
