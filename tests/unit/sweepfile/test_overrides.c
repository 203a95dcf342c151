#include "fixture.h"

#define METRIC "metric: {name: acc, goal: maximize, target: 0.9}\n"
#define BAYES "program: t.py\nmethod: bayes\nrun_cap: 7\n" METRIC ONE_PARAMETER
#define SECTION GRID ONE_PARAMETER "berth:\n"
#define HYPERBAND(keys)                                                                            \
    GRID ONE_PARAMETER "metric: {name: l}\nearly_terminate: {type: hyperband, " keys "}"

static int compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* `expected` is sorted, and leaves out --pass. */
static void assert_options_of(const char *text, struct typed typed, const char *expected)
{
    json_t *file = read_text(text, typed);
    struct strings options = {0};
    struct buffer all = {0};
    json_to_strings(get(file, "options"), &options);
    qsort(options.items, options.count, sizeof *options.items, compare);
    for (size_t i = 0; i < options.count; i++)
        if (!skip_prefix(options.items[i], "pass="))
            buffer_printf(&all, "%s%s", all.length ? " " : "", options.items[i]);
    assert_string_equal(buffer_text(&all), expected);
    buffer_free(&all);
    strings_free(&options);
    json_decref(file);
}

static void assert_options(const char *text, char **options, const char *expected)
{
    assert_options_of(text, (struct typed){options}, expected);
}

static void keys_become_options(void **state)
{
    assert_options(BAYES "name: n", NULL, "max-trials=7 name=n optimize=acc:max target=0.9");
    assert_options(GRID METRIC ONE_PARAMETER, NULL, "rank-by=acc:max target=0.9");
    assert_options(RANDOM ONE_PARAMETER, NULL, "max-trials=20");
    assert_options(RANDOM ONE_PARAMETER, WORDS("optimize=l:min"), "max-trials=50 optimize=l:min");
    assert_warns(RANDOM ONE_PARAMETER, (struct typed){0}, "f has no run_cap");
    assert_options_of(BAYES, (struct typed){.params = WORDS("x=1")},
                      "max-trials=7 rank-by=acc:max target=0.9");
}

static void hyperband_becomes_rungs(void **state)
{
    static const char *const cases[][2] = {
        {HYPERBAND("min_iter: 2"), "2:3"},
        {HYPERBAND("min_iter: 2, max_iter: 50, eta: 1.5"), "2:1.5:50"},
        {HYPERBAND("max_iter: 27, s: 2"), "3:3:9"},
        {HYPERBAND("max_iter: 10, s: 9, eta: 2"), "1.25:2:5"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        char *expected = xasprintf("rank-by=l:min rungs=%s stop-early=l:min", cases[i][1]);
        assert_options(cases[i][0], NULL, expected);
        free(expected);
    }
    assert_options(cases[0][0], WORDS("stop-early=a:max"),
                   "rank-by=l:min rungs=2:3 stop-early=a:max");
    assert_options(cases[0][0], WORDS("optimize=a:max", "rungs=5:2"),
                   "optimize=a:max rungs=5:2 stop-early=a:max");
}

static void the_section_takes_every_form(void **state)
{
    assert_options(SECTION
                   " hold: yes\n no_bind: false\n gpu_mem: 8G\n after: [1, 2.10]\n"
                   " env: {A: no, B: ''}\n metric: ['a=x,y', b=z]\n stop-early: l:min\n rungs: 3:2",
                   NULL,
                   "after=1,2.10 env=A=no env=B= gpu-mem=8G hold metric=a=x,y metric=b=z rungs=3:2 "
                   "stop-early=l:min");
}

static void the_stronger_source_wins(void **state)
{
    assert_options(SECTION " gpu-mem: auto\n retries: 1", WORDS("gpus=0.5"), "gpus=0.5 retries=1");
    assert_options(SECTION " gpu-mem: auto", WORDS("gpus=1"), "gpu-mem=auto gpus=1");
    assert_options(SECTION " gpus: 0.5", WORDS("gpu-mem=8G"), "gpu-mem=8G");
    assert_options(SECTION " env: {A: 1, AB: 2}\n after: 1", WORDS("env=A=3", "after=2"),
                   "after=2 env=A=3 env=AB=2");
    assert_options(BAYES "berth: {max_trials: 8, target: 1}", NULL,
                   "max-trials=8 optimize=acc:max target=1");
    assert_options(BAYES "berth: {max_trials: 8, target: 1}",
                   WORDS("max-trials=9", "optimize=l:min"), "max-trials=9 optimize=l:min");
    assert_options(BAYES "berth: {learn-from: 1}", WORDS("rank-by=acc:max"),
                   "max-trials=7 rank-by=acc:max target=0.9");
}

static void parameters_are_replaced_in_their_places(void **state)
{
    const char *text =
        "method: grid\ncommand: [t, '${args_no_hyphens}']\nparameters:\n"
        " rate: {min: 0.1, max: 0.2}\n o: {parameters: {a: {value: x}, b: {value: 2}}}";
    assert_commands(
        trials_of(text, (struct typed){.params = WORDS("z=1", "o.c=y", "o.a=3", "rate=1e-3")}),
        "t|rate=1e-3|o={'a': 3, 'b': 2, 'c': 'y'}|z=1");
    assert_commands(trials_of(text, (struct typed){.params = WORDS("o=x", "rate=1")}),
                    "t|rate=1|o=x");
    assert_warns(GRID "parameters: {batch_size: {value: 1}}",
                 (struct typed){.params = WORDS("batch-size=2")}, "does not replace batch_size");
}

static void bad_keys_and_options_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {ONE_PARAMETER, "line 1: the file has no method"},
        {"method: bayesian", "line 1: unknown method 'bayesian'; did you mean 'bayes'?"},
        {"method: bayes\n" ONE_PARAMETER, "line 1: bayes needs a metric"},
        {"method: grid\n" ONE_PARAMETER, "line 1: the file names no program"},
        {"sweep:\n " ONE_PARAMETER, "line 1: the sweep is nested under 'sweep'"},
        {GRID, "the file has no parameters"},
        {GRID "runcap: 1", "line 3: unknown key 'runcap'; did you mean 'run_cap'?"},
        {GRID "job: a/b", "line 3: 'job' is for W&B Launch"},
        {GRID "metric: loss", "line 3: metric needs keys"},
        {GRID "metric: {name: l, goal: max}", "did you mean 'maximize'?"},
        {GRID ONE_PARAMETER "run_cap: 0", "line 4: run_cap needs a whole number"},
        {GRID ONE_PARAMETER "early_terminate: {min_iter: 1}",
         "line 4: early_terminate needs a metric"},
        {HYPERBAND("max_iter: 27"), "line 5: hyperband needs min_iter"},
        {HYPERBAND("max_iter: 2, s: 1"), "line 5: max_iter leaves no step"},
        {HYPERBAND("min_iter: 1, eta: 1"), "line 5: eta must be at least 1.1"},
        {SECTION " gpu_men: 8G", "line 5: unknown option 'gpu_men'; did you mean 'gpu-mem'?"},
        {SECTION " gpus: many", "line 5: --gpus needs a count"},
        {SECTION " gpus:", "line 5: gpus needs a value"},
        {SECTION " hold: 3", "line 5: hold is a switch"},
        {SECTION " gpu-mem: 1G\n gpu_mem: 2G", "line 6: gpu-mem is given twice"},
        {SECTION " env:\n  - A=1\n  - B", "line 7: --env needs NAME=VALUE"},
        {SECTION " remote: box", "line 5: --remote is no part of the sweep"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_become_options),
        cmocka_unit_test(hyperband_becomes_rungs),
        cmocka_unit_test(the_section_takes_every_form),
        cmocka_unit_test(the_stronger_source_wins),
        cmocka_unit_test(parameters_are_replaced_in_their_places),
        cmocka_unit_test(bad_keys_and_options_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
