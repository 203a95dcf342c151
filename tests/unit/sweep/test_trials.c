#include "fixture.h"

#include "sweep/random.h"

static void assert_json(json_t *value, const char *expected)
{
    char *text = json_to_text(value);
    assert_string_equal(text, expected);
    free(text);
    json_decref(value);
}

static struct trials *from_text(const char *text, struct error *err)
{
    json_t *description = json_loads(text, JSON_DECODE_ANY, NULL);
    assert_non_null(description);
    struct trials *trials = trials_create(description, err);
    json_decref(description);
    return trials;
}

static void the_last_parameter_varies_fastest(void **state)
{
    struct trials *trials = sweep(WORDS("z=1,2", "k=9", "a=x,y"), WORDS("t", "{k}"), OPTIONS(0));
    assert_json(trials_params(trials, 1), "{\"z\":\"1\",\"k\":\"9\",\"a\":\"y\"}");
    assert_json(trials_template(trials), "[\"t\",\"{k}\"]");
    assert_false(trials_sample_seed(trials, &(int64_t){0}));
    assert_commands(trials, "t|9|--z=1|--a=x\nt|9|--z=1|--a=y\nt|9|--z=2|--a=x\nt|9|--z=2|--a=y");
}

static void a_large_grid_is_never_expanded(void **state)
{
    char **params = WORDS("a=range:10000", "b=range:10000");
    struct trials *trials = sweep(params, WORDS("x"), OPTIONS(0));
    assert_int_equal(trials_count(trials), TRIALS_MAX);
    assert_json(trials_params(trials, TRIALS_MAX - 2), "{\"a\":\"9999\",\"b\":\"9998\"}");
    trials_destroy(trials);
}

static void limits_are_refused_with_the_numbers(void **state)
{
    char **params = WORDS("a=range:1000000", "b=range:1000000");
    struct error err = refusal(params, OPTIONS(0));
    assert_contains(err.text, "1000000000000 trials (1000000 of a x 1000000 of b)");
    assert_contains(err.text, "limit is 100000000");
    err = refusal(params, OPTIONS(.max_trials = TRIALS_MAX + 1));
    assert_contains(err.text, "--max-trials");
    err = refusal(WORDS("a=range:9999999999", "b=range:9999999999"), OPTIONS(.max_trials = 5));
    assert_contains(err.text, "too many even to sample");
    err = refusal((char *[]){NULL}, OPTIONS(0));
    assert_contains(err.text, "needs a parameter");

    struct strings many = {0};
    for (int i = 0; i <= 1000; i++)
        strings_add_owned(&many, xasprintf("p%d=1", i));
    err = refusal(many.items, OPTIONS(0));
    assert_contains(err.text, "p1000 is past the limit");
    strings_free(&many);
}

static void a_shuffle_repeats_nothing(void **state)
{
    for (int64_t count = 1; count <= 300; count++) {
        bool seen[300] = {0};
        for (int64_t i = 0; i < count; i++) {
            int64_t at = random_shuffled(count, i, count);
            assert_in_range(at, 0, count - 1);
            assert_false(seen[at]);
            seen[at] = true;
        }
    }
    assert_true(random_shuffled(1, 5, INT64_MAX) >= 0);
}

static void a_sample_favours_no_point(void **state)
{
    int firsts[6] = {0};
    for (uint64_t seed = 0; seed < 6000; seed++)
        firsts[random_shuffled(seed, 0, 6)]++;
    for (size_t i = 0; i < LENGTH(firsts); i++)
        assert_in_range(firsts[i], 880, 1120);
}

static void max_trials_adds_nothing_to_a_small_grid(void **state)
{
    assert_commands(sweep(WORDS("a=1,2"), WORDS("x"), OPTIONS(.max_trials = 9)),
                    "x|--a=1\nx|--a=2");
}

static void random_trials_share_a_list_evenly(void **state)
{
    struct trials *trials = sweep(WORDS("r=uniform:0:1", "n=0,1,2"), WORDS("x"), OPTIONS(0));
    int uses[3] = {0};
    for (int64_t i = 0; i < trials_count(trials); i++) {
        json_t *params = trials_params(trials, i);
        uses[*get_text(params, "n") - '0']++;
        json_decref(params);
    }
    for (size_t i = 0; i < LENGTH(uses); i++)
        assert_in_range(uses[i], 6, 7);
    trials_destroy(trials);
}

static void each_setting_runs_with_every_repeat(void **state)
{
    assert_commands(sweep(WORDS("s=1,2", "a=x,y"), WORDS("c"), OPTIONS(.mean_over = WORDS("s"))),
                    "c|--s=1|--a=x\nc|--s=2|--a=x\nc|--s=1|--a=y\nc|--s=2|--a=y");

    struct trials *plain =
        sweep(WORDS("r=uniform:0:1", "n=range:9"), WORDS("c"), OPTIONS(.max_trials = 4, SEED(3)));
    struct trials *repeated =
        sweep(WORDS("s=0,1,2", "r=uniform:0:1", "fold=0,1", "n=range:9"), WORDS("c"),
              OPTIONS(.max_trials = 4, SEED(3), .mean_over = WORDS("s", "fold", "s")));
    assert_int_equal(trials_count(repeated), 4 * 6);
    for (int64_t i = 0; i < trials_count(repeated); i++) {
        json_t *params = trials_params(repeated, i), *setting = trials_params(plain, i / 6);
        assert_int_equal(*get_text(params, "s") - '0', i % 6 / 2);
        assert_int_equal(*get_text(params, "fold") - '0', i % 2);
        json_object_del(params, "s");
        json_object_del(params, "fold");
        assert_true(json_equal(params, setting));
        json_decref(params);
        json_decref(setting);
    }
    trials_destroy(plain);
    trials_destroy(repeated);

    assert_contains(refusal(WORDS("a=1,2"), OPTIONS(.mean_over = WORDS("s"))).text, "s=1,2,3");
    assert_contains(refusal(WORDS("s=uniform:1:9:1"), OPTIONS(.mean_over = WORDS("s"))).text,
                    "list or range");
    assert_contains(
        refusal(WORDS("a=range:20000", "s=range:20000"), OPTIONS(.mean_over = WORDS("s"))).text,
        "20000 settings of 20000 trials");
}

static void assert_count(char **params, struct sweep_options *options, int64_t count)
{
    struct trials *trials = sweep(params, WORDS("c"), options);
    assert_int_equal(trials_count(trials), count);
    trials_destroy(trials);
}

static void a_search_is_no_larger_than_its_space(void **state)
{
    assert_count(WORDS("r=uniform:0:1"), OPTIONS(.search = true), 50);
    assert_count(WORDS("a=1,2", "b=uniform:1:3:1", "c=x"), OPTIONS(.search = true), 6);
    assert_count(WORDS("a=range:1000000000000", "b=range:1000000000000", "s=1,2"),
                 OPTIONS(.search = true, .max_trials = 7, .mean_over = WORDS("s")), 14);
    assert_contains(refusal(WORDS("a=1"), OPTIONS(.search = true)).text, "nothing to choose");
    assert_contains(refusal(WORDS("a=1,2"), OPTIONS(.search = true, .shard = "1/2")).text,
                    "--dask");
    assert_contains(refusal(WORDS("a=1,2"), OPTIONS(.search = true, .max_trials = 100001)).text,
                    "1 to 100000");
}

static void weights_set_the_share_of_each_value(void **state)
{
    json_t *axes = json_pack("[{s[s]s[sss]s[fff]}]", "names", "a", "values", "0", "1", "2",
                             "weights", 0.7, 0.1, 0.2);
    struct trials *trials =
        sweep(NULL, WORDS("c"), OPTIONS(.axes = axes, .max_trials = 2000, SEED(1)));
    int uses[3] = {0};
    for (int64_t i = 0; i < trials_count(trials); i++) {
        json_t *params = trials_params(trials, i);
        uses[*get_text(params, "a") - '0']++;
        json_decref(params);
    }
    assert_in_range(uses[0], 1340, 1460);
    assert_in_range(uses[1], 160, 240);
    trials_destroy(trials);
    json_decref(axes);
}

static bool begin_alike(const struct trials *a, const struct trials *b)
{
    json_t *first = trials_params(a, 0), *second = trials_params(b, 0);
    bool alike = json_equal(first, second);
    json_decref(first);
    json_decref(second);
    return alike;
}

static void the_drawn_seed_repeats_a_sweep(void **state)
{
    char **params = WORDS("a=uniform:0:1", "b=uniform:0:1");
    struct trials *drawn = sweep(params, WORDS("x"), OPTIONS(0));
    int64_t seed;
    assert_true(trials_sample_seed(drawn, &seed));
    struct trials *longer = sweep(params, WORDS("x"), OPTIONS(.max_trials = 50, SEED(seed)));
    struct trials *other = sweep(params, WORDS("x"), OPTIONS(SEED(seed + 1)));
    assert_true(begin_alike(drawn, longer));
    assert_false(begin_alike(drawn, other));
    trials_destroy(drawn);
    trials_destroy(longer);
    trials_destroy(other);
}

/* If this fails, queued batches would change on an upgrade: add a format, and keep this one. */
static void stored_descriptions_give_the_same_trials_for_ever(void **state)
{
    assert_commands(from_text("{\"format\":1,\"command\":[\"x\"],\"max_trials\":2,\"seed\":42,"
                              "\"axes\":[{\"names\":[\"u\"],\"formula\":\"uniform:0:1\"},"
                              "{\"names\":[\"l\"],\"formula\":\"loguniform:1e-5:1e-2\"}]}",
                              NULL),
                    "x|--u=0.0193142|--l=0.00245844\nx|--u=0.692171|--l=0.00024942");
    assert_commands(from_text("{\"format\":1,\"command\":[\"x\"],\"max_trials\":3,\"seed\":42,"
                              "\"axes\":[{\"names\":[\"a\"],\"formula\":\"range:500000000000\"},"
                              "{\"names\":[\"b\"],\"values\":[\"p\",\"q\"]}]}",
                              NULL),
                    "x|--a=108843581615|--b=p\nx|--a=237488860528|--b=p\nx|--a=456370131907|--b=q");
}

static void bad_descriptions_are_refused(void **state)
{
#define WITH(members) "{\"format\":1,\"command\":[\"x\"]," members "}"
#define AXIS(members) WITH("\"axes\":[{" members "}]")
    static const char *const cases[][2] = {
        {"null", "format"},
        {"[1]", "format"},
        {"{\"format\":4}", "newer berth"},
        {"{\"format\":2,\"lines\":[\"x\"]}", "format"},
        {"{\"format\":2,\"lines\":[\"x\"],\"shard\":\"1/0\"}", "--shard"},
        {WITH("\"shard\":\"1/2\""), "format"},
        {"{\"format\":1}", "no command"},
        {"{\"format\":1,\"command\":[\"x\",1]}", "no command"},
        {"{\"format\":1,\"lines\":[]}", "lines"},
        {"{\"format\":1,\"lines\":[null]}", "lines"},
        {WITH("\"axes\":7"), "axes"},
        {WITH("\"axes\":[7]"), "names"},
        {WITH("\"max_trials\":-1"), "--max-trials"},
        {WITH("\"pass\":\"\""), "--pass"},
        {AXIS("\"names\":[\"\"],\"values\":[\"1\"]"), "names"},
        {AXIS("\"names\":[\"a\"],\"values\":[]"), "values"},
        {AXIS("\"names\":[\"a\"],\"values\":[1]"), "values"},
        {AXIS("\"names\":[\"a\",\"b\"],\"values\":[\"1\"]"), "values"},
        {AXIS("\"names\":[\"a\",\"b\"],\"formula\":\"range:2\""), "formula"},
        {AXIS("\"names\":[\"a\"]"), "not a formula"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct error err = {0};
        assert_null(from_text(cases[i][0], &err));
        assert_contains(err.text, cases[i][1]);
    }
    assert_null(trials_create(NULL, NULL));
}

/* Destroys the trials. */
static void assert_each_stands_alone(struct trials *trials)
{
    for (int64_t i = 0; i < trials_count(trials); i++) {
        json_t *values = trials_values(trials, i);
        struct trials *one = reopen(trials_describe_one(trials, i, values), NULL);
        json_decref(values);
        struct strings expected = {0}, found = {0};
        trials_command(trials, i, (struct trial){"7.1", "/a folder"}, &expected);
        trials_command(one, 0, (struct trial){"7.1", "/a folder"}, &found);
        json_t *pairs[][2] = {{trials_params(trials, i), trials_params(one, 0)},
                              {json_from_strings(expected.items), json_from_strings(found.items)}};
        assert_int_equal(trials_count(one), 1);
        for (size_t p = 0; p < LENGTH(pairs); p++) {
            assert_true(json_equal(pairs[p][0], pairs[p][1]));
            json_decref(pairs[p][0]);
            json_decref(pairs[p][1]);
        }
        strings_free(&expected);
        strings_free(&found);
        trials_destroy(one);
    }
    trials_destroy(trials);
}

static void one_trial_can_be_described_alone(void **state)
{
    char **params = WORDS("a=x,{berth.dir},\xff", "amp=switch:off:on", "p=uniform:0:1");
    const char *const passes[] = {NULL, "hydra", "-{name} {value}"};
    for (size_t i = 0; i < LENGTH(passes); i++)
        assert_each_stands_alone(sweep(params, WORDS("run", "{a}", "{berth.dir}/{berth.id}"),
                                       OPTIONS(SEED(1), .pass = passes[i])));
    assert_each_stands_alone(from_text("{\"format\":1,\"lines\":[\"a {berth.dir}\",\"b\"]}", NULL));
    assert_each_stands_alone(
        from_text("{\"format\":2,\"lines\":[\"a\",\"b\",\"c\",\"d\"],\"shard\":\"1/2\"}", NULL));
    assert_each_stands_alone(sweep(params, WORDS("run"), OPTIONS(SEED(1), .shard = "2/3")));
    assert_each_stands_alone(
        from_text("{\"format\":1,\"command\":[\"a\",\"{n}\"],\"axes\":"
                  "[{\"names\":[\"n\",\"m\"],\"values\":[null,\"1\",\"2\",null]}]}",
                  NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_parameter_varies_fastest),
        cmocka_unit_test(a_large_grid_is_never_expanded),
        cmocka_unit_test(limits_are_refused_with_the_numbers),
        cmocka_unit_test(a_shuffle_repeats_nothing),
        cmocka_unit_test(a_sample_favours_no_point),
        cmocka_unit_test(max_trials_adds_nothing_to_a_small_grid),
        cmocka_unit_test(random_trials_share_a_list_evenly),
        cmocka_unit_test(each_setting_runs_with_every_repeat),
        cmocka_unit_test(a_search_is_no_larger_than_its_space),
        cmocka_unit_test(weights_set_the_share_of_each_value),
        cmocka_unit_test(the_drawn_seed_repeats_a_sweep),
        cmocka_unit_test(stored_descriptions_give_the_same_trials_for_ever),
        cmocka_unit_test(bad_descriptions_are_refused),
        cmocka_unit_test(one_trial_can_be_described_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
