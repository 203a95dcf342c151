#include "unit.h"

#include <stdio.h>

#include "base/units.h"
#include "machine/foreign.h"

static void update(struct foreign_usage *foreign, const char *sample, uint64_t unlisted)
{
    json_t *json = json_loads(sample, 0, NULL);
    assert_non_null(json);
    foreign_usage_update(foreign, json, unlisted, unlisted > 0);
    json_decref(json);
}

static void a_foreign_process_is_budgeted_at_its_peak_until_it_ends(void **state)
{
    struct foreign_usage foreign = {0};
    update(&foreign,
           "{\"used\": 18, \"processes\": [{\"pid\": 7, \"bytes\": 18, \"name\": \"x\"}]}", 0);
    update(&foreign, "{\"used\": 2, \"processes\": [{\"pid\": 7, \"bytes\": 2, \"name\": \"x\"}]}",
           0);
    assert_int_equal(foreign.bytes, 18);
    update(&foreign, "{\"used\": 0, \"processes\": []}", 0);
    assert_int_equal(foreign.bytes, 0);
    foreign_usage_free(&foreign);
}

static void a_pid_that_may_be_anyones_has_no_peak(void **state)
{
    struct foreign_usage foreign = {0};
    update(&foreign, "{\"used\": 18, \"processes\": [{\"pid\": 7, \"bytes\": 18}]}", 0);
    assert_int_equal(foreign.bytes, 18);
    update(&foreign, "{\"used\": 2, \"processes\": [{\"pid\": 7, \"bytes\": 2}]}", 0);
    assert_int_equal(foreign.bytes, 2);
    foreign_usage_free(&foreign);
}

static void our_own_memory_is_not_foreign(void **state)
{
    struct foreign_usage foreign = {0};
    update(&foreign, "{\"used\": 13, \"processes\": [{\"pid\": 7, \"bytes\": 10, \"keeper\": 3}]}",
           0);
    assert_int_equal(foreign.bytes, 3);
    update(&foreign, "{\"used\": 13, \"processes\": [{\"pid\": 99999, \"bytes\": 10}]}", 10);
    assert_int_equal(foreign.bytes, 3);
    assert_int_equal(foreign.count, 0);
    foreign_usage_free(&foreign);
}

static void a_pid_of_another_namespace_is_not_believed(void **state)
{
    static const char *const theirs = "{\"pid\": 7, \"bytes\": 2, \"name\": \"x\"}";
    struct foreign_usage foreign = {0};
    char sample[256];
    update(&foreign, "{\"used\": 6, \"processes\": [{\"pid\": 7, \"bytes\": 6, \"name\": \"x\"}]}",
           0);
    snprintf(sample, sizeof sample,
             "{\"used\": 12, \"processes\": [%s, {\"pid\": 9, \"bytes\": 10, \"name\": \"y\"}]}",
             theirs);
    update(&foreign, sample, 10);
    assert_int_equal(foreign.count, 1);
    assert_int_equal(foreign.bytes, 6);
    foreign_usage_free(&foreign);
}

static void with_no_total_the_processes_are_summed(void **state)
{
    struct foreign_usage foreign = {0};
    update(&foreign,
           "{\"processes\": [{\"pid\": 7, \"bytes\": 4}, {\"pid\": 8, \"bytes\": 5, \"name\": "
           "\"x\"}]}",
           0);
    assert_int_equal(foreign.bytes, 9);
    foreign_usage_free(&foreign);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_foreign_process_is_budgeted_at_its_peak_until_it_ends),
        cmocka_unit_test(a_pid_that_may_be_anyones_has_no_peak),
        cmocka_unit_test(our_own_memory_is_not_foreign),
        cmocka_unit_test(a_pid_of_another_namespace_is_not_believed),
        cmocka_unit_test(with_no_total_the_processes_are_summed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
