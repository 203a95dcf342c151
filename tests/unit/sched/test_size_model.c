#include "unit.h"

#include "base/alloc.h"
#include "base/units.h"
#include "sched/size_model.h"

static struct param_vector params_of(const char *network, int number)
{
    struct param_vector params;
    json_t *json = json_object();
    put_text(json, "model", network);
    put_owned_text(json, "n", xasprintf("%d", number));
    param_vector_from_json(&params, json);
    json_decref(json);
    return params;
}

static void finish(struct size_model *model, const char *network, int number, uint64_t gib)
{
    size_model_observe(
        model, &(struct measurement){0, true, params_of(network, number), {gib * GIB, 1, 10}});
}

static struct forecast forecast_for(struct size_model *model, const char *network, int number)
{
    struct param_vector params = params_of(network, number);
    return size_model_forecast(model, &params);
}

static void attempts_with_similar_parameters_are_preferred(void **state)
{
    struct size_model *model = size_model_create();
    assert_false(forecast_for(model, "small", 0).known);
    for (int seed = 0; seed < 6; seed++)
        finish(model, seed % 2 ? "large" : "small", seed, seed % 2 ? 14 : 2);
    assert_int_equal(forecast_for(model, "small", 9).needs.bytes, 2 * GIB);
    assert_int_equal(forecast_for(model, "large", 9).needs.bytes, 14 * GIB);
    assert_true(forecast_for(model, "large", 9).confident);
    assert_in_range(forecast_for(model, "new", 9).needs.bytes, 8 * GIB, 13 * GIB);
    assert_false(forecast_for(model, "new", 9).confident);
    size_model_destroy(model);
}

static void a_size_that_follows_a_number_is_extended(void **state)
{
    struct size_model *model = size_model_create();
    for (int n = 1; n <= 4; n++)
        finish(model, "m", 100 * n, 1 + 2 * n);
    assert_in_range(forecast_for(model, "m", 800).needs.bytes, 17 * GIB - MIB, 17 * GIB + MIB);
    size_model_destroy(model);
}

static void one_outlier_does_not_size_the_rest(void **state)
{
    struct size_model *model = size_model_create();
    for (int n = 0; n < 12; n++)
        finish(model, "m", n, n == 5 ? 20 : 2);
    assert_in_range(forecast_for(model, "m", 99).needs.bytes, 2 * GIB, 4 * GIB);
    size_model_destroy(model);
}

static void an_attempt_too_young_to_have_grown_is_ignored(void **state)
{
    struct size_model *model = size_model_create();
    size_model_observe(model,
                       &(struct measurement){1, false, params_of("m", 1), {8 * GIB, 600, 700}});
    for (int n = 2; n < 8; n++)
        size_model_observe(model,
                           &(struct measurement){n, false, params_of("m", n), {4 * GIB, 5, 300}});
    assert_int_equal(forecast_for(model, "m", 9).needs.bytes, 8 * GIB);
    size_model_forget(model, 1);
    assert_int_equal(forecast_for(model, "m", 9).needs.bytes, 4 * GIB);
    size_model_destroy(model);
}

static void an_attempt_that_was_cut_short_is_only_a_lower_bound(void **state)
{
    struct size_model *model = size_model_create();
    size_model_observe(model, &(struct measurement){1, false, params_of("m", 1), {5 * GIB, 1, 9}});
    size_model_observe(model, &(struct measurement){2, false, params_of("m", 2), {22 * GIB, 1, 9}});
    size_model_cut_short(model, 1);
    size_model_cut_short(model, 2);
    assert_int_equal(forecast_for(model, "m", 1).needs.bytes, 5 * GIB);
    finish(model, "m", 3, 20);
    assert_in_range(forecast_for(model, "m", 1).needs.bytes, 20 * GIB, 22 * GIB);
    assert_int_equal(forecast_for(model, "m", 2).needs.bytes, 22 * GIB);
    assert_int_equal(forecast_for(model, "m", 9).least_peak, 20 * GIB);
    size_model_destroy(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attempts_with_similar_parameters_are_preferred),
        cmocka_unit_test(a_size_that_follows_a_number_is_extended),
        cmocka_unit_test(one_outlier_does_not_size_the_rest),
        cmocka_unit_test(an_attempt_too_young_to_have_grown_is_ignored),
        cmocka_unit_test(an_attempt_that_was_cut_short_is_only_a_lower_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
