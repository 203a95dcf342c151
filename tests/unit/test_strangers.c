#include "unit.h"

#include <stdio.h>

#include "base/units.h"
#include "machine/strangers.h"

static void update(struct strangers *strangers, const char *sample, uint64_t unlisted)
{
    json_t *json = json_loads(sample, 0, NULL);
    assert_non_null(json);
    strangers_update(strangers, json, unlisted, unlisted > 0);
    json_decref(json);
}

static void a_living_strangers_peak_is_budgeted_until_it_ends(void **state)
{
    struct strangers strangers = {0};
    update(&strangers,
           "{\"used\": 18, \"processes\": [{\"pid\": 7, \"bytes\": 18, \"name\": \"x\"}]}", 0);
    update(&strangers,
           "{\"used\": 2, \"processes\": [{\"pid\": 7, \"bytes\": 2, \"name\": \"x\"}]}", 0);
    assert_int_equal(strangers.bytes, 18);
    update(&strangers, "{\"used\": 0, \"processes\": []}", 0);
    assert_int_equal(strangers.bytes, 0);
    strangers_free(&strangers);
}

static void a_pid_that_may_be_anyones_has_no_peak(void **state)
{
    struct strangers strangers = {0};
    update(&strangers, "{\"used\": 18, \"processes\": [{\"pid\": 7, \"bytes\": 18}]}", 0);
    assert_int_equal(strangers.bytes, 18);
    update(&strangers, "{\"used\": 2, \"processes\": [{\"pid\": 7, \"bytes\": 2}]}", 0);
    assert_int_equal(strangers.bytes, 2);
    strangers_free(&strangers);
}

static void our_own_memory_is_no_strangers(void **state)
{
    struct strangers strangers = {0};
    update(&strangers,
           "{\"used\": 13, \"processes\": [{\"pid\": 7, \"bytes\": 10, \"keeper\": 3}]}", 0);
    assert_int_equal(strangers.bytes, 3);
    update(&strangers, "{\"used\": 13, \"processes\": [{\"pid\": 99999, \"bytes\": 10}]}", 10);
    assert_int_equal(strangers.bytes, 3);
    assert_int_equal(strangers.count, 0);
    strangers_free(&strangers);
}

static void a_pid_of_another_namespace_is_not_believed(void **state)
{
    static const char *const theirs = "{\"pid\": 7, \"bytes\": 2, \"name\": \"x\"}";
    struct strangers strangers = {0};
    char sample[256];
    update(&strangers,
           "{\"used\": 6, \"processes\": [{\"pid\": 7, \"bytes\": 6, \"name\": \"x\"}]}", 0);
    snprintf(sample, sizeof sample,
             "{\"used\": 12, \"processes\": [%s, {\"pid\": 9, \"bytes\": 10, \"name\": \"y\"}]}",
             theirs);
    update(&strangers, sample, 10);
    assert_int_equal(strangers.count, 1);
    assert_int_equal(strangers.bytes, 6);
    strangers_free(&strangers);
}

static void with_no_total_the_processes_are_summed(void **state)
{
    struct strangers strangers = {0};
    update(&strangers,
           "{\"processes\": [{\"pid\": 7, \"bytes\": 4}, {\"pid\": 8, \"bytes\": 5, \"name\": "
           "\"x\"}]}",
           0);
    assert_int_equal(strangers.bytes, 9);
    strangers_free(&strangers);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_living_strangers_peak_is_budgeted_until_it_ends),
        cmocka_unit_test(a_pid_that_may_be_anyones_has_no_peak),
        cmocka_unit_test(our_own_memory_is_no_strangers),
        cmocka_unit_test(a_pid_of_another_namespace_is_not_believed),
        cmocka_unit_test(with_no_total_the_processes_are_summed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
