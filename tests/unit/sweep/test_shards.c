#include "fixture.h"

#include "sweep/shard.h"

static char *command_of(const struct trials *trials, int64_t index)
{
    struct strings command = {0};
    struct buffer text = {0};
    trials_command(trials, index, (struct trial){"7.1", "/jobs/7.1"}, &command);
    for (size_t i = 0; i < command.count; i++)
        buffer_printf(&text, "%s|", command.items[i]);
    strings_free(&command);
    return buffer_take(&text);
}

static void assert_partition(int64_t total, int64_t count, int64_t first)
{
    int *owners = xcalloc(total, sizeof *owners);
    for (struct shard shard = {first, count}; shard.number < first + count; shard.number++) {
        int64_t size = shard_size(shard, total);
        assert_in_range(size, total / count, (total + count - 1) / count);
        for (int64_t i = 0; i < size; i++) {
            assert_in_range(shard_trial(shard, i), 0, total - 1);
            owners[shard_trial(shard, i)]++;
        }
    }
    for (int64_t trial = 0; trial < total; trial++)
        assert_int_equal(owners[trial], 1);
    free(owners);
}

static void both_numberings_run_each_trial_once(void **state)
{
    (void)state;
    for (int64_t total = 1; total <= 70; total++)
        for (int64_t count = 1; count <= 12; count++) {
            assert_partition(total, count, 0);
            assert_partition(total, count, 1);
        }
}

/* Stored batches, and shards that other releases run, depend on this. */
static void a_shard_has_the_same_trials_for_ever(void **state)
{
    (void)state;
    assert_commands(sweep(WORDS("n=range:0:10"), WORDS("{n}"), OPTIONS(.shard = "1/3")),
                    "1\n5\n6\n10");
}

static void a_shard_is_not_tied_to_one_value_of_the_last_parameter(void **state)
{
    (void)state;
    assert_commands(sweep(WORDS("a=1,2", "b=x,y"), WORDS("{a}{b}"), OPTIONS(.shard = "0/2")),
                    "1x\n2y");
}

static void shards_draw_what_the_whole_sweep_would(void **state)
{
    (void)state;
    char **sweeps[] = {WORDS("a=uniform:0:1", "b=x,y,z"), WORDS("a=range:1000", "b=x,y")};
    for (size_t i = 0; i < LENGTH(sweeps); i++) {
        struct trials *whole = sweep(sweeps[i], WORDS("x"), OPTIONS(.max_trials = 23, SEED(5)));
        struct trials *part =
            sweep(sweeps[i], WORDS("x"), OPTIONS(.max_trials = 23, SEED(5), .shard = "2/4"));
        assert_int_equal(trials_count(part), 5);
        for (int64_t index = 0; index < 5; index++) {
            char *expected = command_of(whole, shard_trial((struct shard){2, 4}, index));
            char *found = command_of(part, index);
            assert_string_equal(found, expected);
            free(expected);
            free(found);
        }
        trials_destroy(whole);
        trials_destroy(part);
        assert_contains(refusal(sweeps[i], OPTIONS(.max_trials = 23, .shard = "2/4")).text,
                        "--sample-seed");
    }
}

static void the_limit_on_trials_applies_to_each_shard(void **state)
{
    (void)state;
    char **grid = WORDS("a=range:1000000", "b=range:1000000");
    struct trials *trials = sweep(grid, WORDS("{a}", "{b}"), OPTIONS(.shard = "0/10000"));
    assert_int_equal(trials_count(trials), TRIALS_MAX);
    char *last = command_of(trials, TRIALS_MAX - 1);
    assert_string_equal(last, "999999|999999|");
    free(last);
    trials_destroy(trials);
    assert_contains(refusal(grid, OPTIONS(.shard = "0/9999")).text, "limit");
}

static void bad_shards_are_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "needs K/N"},
        {"2", "needs K/N"},
        {"/", "check that it is set"},
        {"1/", "check that it is set"},
        {"-1/4", "needs K/N"},
        {"1/4/2", "needs K/N"},
        {"1.5/4", "needs K/N"},
        {"0/0", "N must be from 1"},
        {"1/99999999999999999999", "N must be from 1"},
        {"5/4", "from 0 to 3, or from 1 to 4"},
        {"99999999999999999999/4", "greater than N"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_contains(refusal(WORDS("a=1,2"), OPTIONS(.shard = cases[i][0])).text, cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_numberings_run_each_trial_once),
        cmocka_unit_test(a_shard_has_the_same_trials_for_ever),
        cmocka_unit_test(a_shard_is_not_tied_to_one_value_of_the_last_parameter),
        cmocka_unit_test(shards_draw_what_the_whole_sweep_would),
        cmocka_unit_test(the_limit_on_trials_applies_to_each_shard),
        cmocka_unit_test(bad_shards_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
