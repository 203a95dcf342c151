#include "fixture.h"

#define VALUES                                                                                     \
    GRID "parameters:\n a: {value: 1e-5}\n t: {value: true}\n f: {value: false}\n"                 \
         " o: {parameters: {s: {value: '1'}, d: {value: ['{berth.dir}', '{a}']}}}\n"
#define DICTIONARY "{'s': '1', 'd': ['/jobs/7.1', '{a}']}"

static void assert_macro(const char *macro, char **params, const char *expected)
{
    char *text = xasprintf(VALUES "command: [x, '${%s}', end]", macro);
    assert_commands(trials_of(text, (struct typed){.params = params}), expected);
    free(text);
}

static void each_macro_gives_its_arguments(void **state)
{
    char **flat = WORDS("o=switch:on");
    assert_macro("args", NULL, "x|--a=1e-05|--t=True|--f=False|--o=" DICTIONARY "|end");
    assert_macro("args_no_hyphens", flat, "x|a=1e-05|t=True|f=False|o=True|end");
    assert_macro("args_append_hydra", flat, "x|+a=1e-05|+t=True|+f=False|+o=True|end");
    assert_macro("args_override_hydra", flat, "x|++a=1e-05|++t=True|++f=False|++o=True|end");
    assert_macro("args_no_equals", flat, "x|--a|1e-05|--t|True|--f|False|--o|end");
    assert_macro("args_no_boolean_flags", WORDS("o=false"), "x|--a=1e-05|--t|end");
    assert_macro(
        "args_json", WORDS("o=\xf0\x9f\x98\x80\xff", "a=007"),
        "x|{\"a\": \"007\", \"t\": true, \"f\": false, \"o\": \"\\ud83d\\ude00\\udcff\"}|end");
    assert_macro("args_json_file", NULL, "x|/jobs/7.1/wandb/sweep-config.json|end");
}

static void a_typed_command_gets_the_values_that_it_does_not_place(void **state)
{
    assert_commands(
        trials_of(VALUES, (struct typed){.command = WORDS("x", "{a}", "{o.d}", "${B}")}),
        "x|1e-05|['/jobs/7.1', '{a}']|${B}|--t=True|--f=False|--o={'s': '1'}");
    assert_commands(
        trials_of(GRID ONE_PARAMETER,
                  (struct typed){.command = WORDS("x", "${args_no_hyphens}", "${program}")}),
        "x|x=1|t.py\nx|x=2|t.py");
    assert_commands(trials_of(VALUES "command: [x, '${args}']",
                              (struct typed){WORDS("pass=-{name} {value}"), WORDS("o.d=2")}),
                    "x|-a|1e-05|-t|True|-f|False|-o.s|1|-o.d|2");
    assert_commands(trials_of(VALUES "command: [x, 8, '{o.s}']", (struct typed){0}), "x|8|1");
}

static void a_trial_gets_its_config_wherever_it_runs(void **state)
{
    struct trials *trials = trials_of(VALUES "project: p", (struct typed){0});
    json_t *values = trials_values(trials, 0);
    struct trials *one = reopen(trials_describe_one(trials, 0, values), NULL);
    struct job_setup setup = {0};
    trials_set_up(one, (struct trial){"1.1", "/j", values}, &setup);
    assert_string_equal(
        get_text(setup.files, env_get(&setup.forced, "WANDB_SWEEP_PARAM_PATH")),
        "{\"wandb_version\": 1, \"a\": {\"value\": 1.0e-05}, \"t\": {\"value\": true}, "
        "\"f\": {\"value\": false}, \"o\": {\"value\": {\"s\": \"1\", \"d\": [\"/j\", "
        "\"{a}\"]}}}\n");
    assert_string_equal(env_get(&setup.defaults, "WANDB_PROJECT"), "p");
    json_decref(setup.files);
    strings_free(&setup.defaults);
    strings_free(&setup.forced);
    json_decref(values);
    trials_destroy(one);
    trials_destroy(trials);
}

static void slips_in_a_command_are_named(void **state)
{
    assert_refused(GRID ONE_PARAMETER "command: [x, '${arg}']",
                   "line 4: unknown macro ${arg}; did you mean ${args}?");
    assert_refused(GRID ONE_PARAMETER "command: python t.py", "line 4: command needs a list");
    assert_refused(GRID ONE_PARAMETER "command: ['${args}']", "line 4: the command has no program");
    assert_refused(GRID ONE_PARAMETER "command:\n- x\n- {berth.dir}",
                   "line 6: YAML reads this item as a mapping");
    assert_warns(GRID ONE_PARAMETER "command: [x, '${HOME}']", (struct typed){0},
                 "${HOME} is no macro");
    assert_warns(GRID ONE_PARAMETER "command: [sh, -c, 'x ${args}']", (struct typed){0},
                 "only as a whole item");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_macro_gives_its_arguments),
        cmocka_unit_test(a_typed_command_gets_the_values_that_it_does_not_place),
        cmocka_unit_test(a_trial_gets_its_config_wherever_it_runs),
        cmocka_unit_test(slips_in_a_command_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
