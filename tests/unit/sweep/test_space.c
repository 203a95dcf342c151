#include "fixture.h"

#include "search/space.h"

static char *const mixed[] = {"r=uniform:-1:1",
                              "l=loguniform:1e-5:1",
                              "n=uniform:2:12:2",
                              "b=loguniform:16:512:16",
                              "k=a,1e-3,c",
                              "s=switch:off:on",
                              "long=range:100:1:-1",
                              "e=logspace:0:3:31",
                              "fixed=x",
                              "seed=1,2",
                              NULL};

static struct trials *search_of_mixed(void)
{
    return sweep((char **)mixed, WORDS("x"),
                 OPTIONS(.search = true, .max_trials = 200, SEED(1), .mean_over = WORDS("seed")));
}

static void values_lead_to_a_point_and_back(void **state)
{
    struct trials *trials = search_of_mixed();
    struct space *space = space_create(trials);
    size_t count;
    const struct tpe_dimension *dimensions = space_dimensions(space, &count);
    assert_int_equal(count, 8);
    assert_int_equal(dimensions[4].choices, 3);
    assert_int_equal(dimensions[6].choices, 0);
    for (int64_t i = 0; i < trials_count(trials); i++) {
        double point[8];
        json_t *params = trials_params(trials, i);
        assert_int_equal(space_locate(space, params, point), AT_POINT);
        json_t *values = space_values(space, point), *back = values_to_params(values);
        json_object_del(params, "fixed");
        json_object_del(params, "seed");
        assert_true(json_equal(params, back));
        json_decref(back);
        json_decref(values);
        json_decref(params);
    }
    space_destroy(space);
    trials_destroy(trials);
}

static void other_sweeps_values_are_at_near_or_outside(void **state)
{
    static const struct {
        const char *name, *value;
        enum location location;
    } cases[] = {
        {"k", "0.001", AT_POINT},     {"seed", "7", AT_POINT},     {"l", "1e-5", AT_POINT},
        {"n", "3", NEAR_POINT},       {"b", "20", NEAR_POINT},     {"fixed", "y", NEAR_POINT},
        {"extra", "1", NEAR_POINT},   {"fixed", NULL, NEAR_POINT}, {"k", "d", OUTSIDE_SPACE},
        {"r", "1.1", OUTSIDE_SPACE},  {"r", "a", OUTSIDE_SPACE},   {"r", NULL, OUTSIDE_SPACE},
        {"l", "-1", OUTSIDE_SPACE},   {"l", "0", OUTSIDE_SPACE},   {"long", "0", OUTSIDE_SPACE},
        {"n", "1e999", OUTSIDE_SPACE}};
    struct trials *trials = search_of_mixed();
    struct space *space = space_create(trials);
    for (size_t i = 0; i < LENGTH(cases); i++) {
        json_t *params = trials_params(trials, 0);
        json_object_del(params, cases[i].name);
        if (cases[i].value)
            put_text(params, cases[i].name, cases[i].value);
        assert_int_equal(space_locate(space, params, (double[8]){0}), cases[i].location);
        json_decref(params);
    }
    space_destroy(space);
    trials_destroy(trials);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_lead_to_a_point_and_back),
        cmocka_unit_test(other_sweeps_values_are_at_near_or_outside),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
