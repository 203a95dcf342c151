#include "unit.h"

#include "base/alloc.h"
#include "base/units.h"
#include "sched/family.h"

static struct traits traits_of(const char *model, int number)
{
    struct traits traits;
    json_t *params = json_object();
    put_text(params, "model", model);
    put_owned_text(params, "n", xasprintf("%d", number));
    traits_from_params(&traits, params);
    json_decref(params);
    return traits;
}

static void finish(struct family *family, const char *model, int number, uint64_t gib)
{
    family_observe(family,
                   &(struct evidence){0, true, traits_of(model, number), {gib * GIB, 1, 10}});
}

static struct forecast foretell(struct family *family, const char *model, int number)
{
    struct traits traits = traits_of(model, number);
    return family_forecast(family, &traits);
}

static void like_siblings_are_preferred(void **state)
{
    struct family *family = family_create();
    assert_false(foretell(family, "small", 0).known);
    for (int seed = 0; seed < 6; seed++)
        finish(family, seed % 2 ? "large" : "small", seed, seed % 2 ? 14 : 2);
    assert_int_equal(foretell(family, "small", 9).needs.bytes, 2 * GIB);
    assert_int_equal(foretell(family, "large", 9).needs.bytes, 14 * GIB);
    assert_true(foretell(family, "large", 9).firm);
    assert_in_range(foretell(family, "new", 9).needs.bytes, 8 * GIB, 13 * GIB);
    assert_false(foretell(family, "new", 9).firm);
    family_destroy(family);
}

static void a_size_that_follows_a_number_is_extended(void **state)
{
    struct family *family = family_create();
    for (int n = 1; n <= 4; n++)
        finish(family, "m", 100 * n, 1 + 2 * n);
    assert_in_range(foretell(family, "m", 800).needs.bytes, 17 * GIB - MIB, 17 * GIB + MIB);
    family_destroy(family);
}

static void one_outlier_does_not_size_the_rest(void **state)
{
    struct family *family = family_create();
    for (int n = 0; n < 12; n++)
        finish(family, "m", n, n == 5 ? 20 : 2);
    assert_in_range(foretell(family, "m", 99).needs.bytes, 2 * GIB, 4 * GIB);
    family_destroy(family);
}

static void a_run_too_young_to_have_grown_is_no_evidence(void **state)
{
    struct family *family = family_create();
    family_observe(family, &(struct evidence){1, false, traits_of("m", 1), {8 * GIB, 600, 700}});
    for (int n = 2; n < 8; n++)
        family_observe(family, &(struct evidence){n, false, traits_of("m", n), {4 * GIB, 5, 300}});
    assert_int_equal(foretell(family, "m", 9).needs.bytes, 8 * GIB);
    family_forget(family, 1);
    assert_int_equal(foretell(family, "m", 9).needs.bytes, 4 * GIB);
    family_destroy(family);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(like_siblings_are_preferred),
        cmocka_unit_test(a_size_that_follows_a_number_is_extended),
        cmocka_unit_test(one_outlier_does_not_size_the_rest),
        cmocka_unit_test(a_run_too_young_to_have_grown_is_no_evidence),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
