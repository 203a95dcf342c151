#include "fixture.h"

#include <sys/wait.h>

#include "sweep/quote.h"

static void assert_passed(const char *pass, char **params, const char *expected)
{
    assert_commands(sweep(params, WORDS("x"), OPTIONS(.pass = pass)), expected);
}

static void values_go_in_place(void **state)
{
    assert_commands(sweep(WORDS("a=1", "ab=2", "c=3"), WORDS("x", "{ab}-{a}{a}"), OPTIONS(0)),
                    "x|2-11|--c=3");
    assert_commands(sweep(WORDS("a="), WORDS("x", "{a}", ""), OPTIONS(0)), "x||");
}

static void other_braces_are_left_alone(void **state)
{
    assert_commands(sweep(WORDS("a=1"), WORDS("x", "${a}", "{b}", "{}", "{a", "{ a }"), OPTIONS(0)),
                    "x|${a}|{b}|{}|{a|{ a }|--a=1");
    assert_commands(sweep(WORDS("a={b}", "b={value}"), WORDS("x", "{{a}}"), OPTIONS(0)),
                    "x|{{b}}|--b={value}");
}

static void templates_keep_a_value_in_one_argument(void **state)
{
    assert_passed("--{name} {value}", WORDS("a=p q", "b="), "x|--a|p q|--b|");
    assert_passed("{name}={value}", WORDS("a=p q"), "x|a=p q");
    assert_passed("--set  {name}:{value}", WORDS("a=1", "b=2"), "x|--set|a:1|--set|b:2");
    assert_passed("{value}", WORDS("a=1", "b=2"), "x|1|2");
    struct error err = refusal(WORDS("a=1"), OPTIONS(.pass = "hydar"));
    assert_contains(err.text, "--pass 'hydar' has no {value}");
}

static void a_switch_is_there_or_absent(void **state)
{
    char **params = WORDS("amp=switch:off:on");
    assert_passed(NULL, params, "x\nx|--amp");
    assert_passed("--{name} {value}", params, "x\nx|--amp");
    assert_passed("-{name} {value}", params, "x\nx|-amp");
    assert_passed("--set {name}={value}", params, "x\nx|--amp");
    assert_passed("hydra", WORDS("amp=switch:on"), "x|amp=true|hydra.run.dir=/jobs/7.1");
    assert_commands(sweep(params, WORDS("x", "{amp}", "y"), OPTIONS(0)), "x|y\nx|--amp|y");
}

static void hydra_gets_the_trials_folder(void **state)
{
    assert_passed("hydra", WORDS("+opt.lr=1e-3"), "x|+opt.lr=1e-3|hydra.run.dir=/jobs/7.1");
    assert_passed("hydra", WORDS("hydra.run.dir=out/{berth.id}"), "x|hydra.run.dir=out/7.1");
    assert_commands(sweep(WORDS("a=1"), WORDS("x", "++hydra.run.dir=o"), OPTIONS(.pass = "hydra")),
                    "x|++hydra.run.dir=o|a=1");
}

static void hydra_reads_one_value(void **state)
{
    static const char *const cases[][2] = {
        {"0.5", "0.5"},         {"[64, [a]]", "[64, [a]]"},
        {"a,b", "'a,b'"},       {"[\"a b\"]", "[\"a b\"]"},
        {"a b", "'a b'"},       {"", "''"},
        {"it's", "'it\\'s'"},   {"a\\b\\", "'a\\b\\\\'"},
        {"\\'", "'\\\\\\''"},   {"[1],[2]", "'[1],[2]'"},
        {"f(x)=1", "'f(x)=1'"}, {"caf\xc3\xa9", "'caf\xc3\xa9'"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct buffer text = {0};
        quote_for_hydra(&text, cases[i][0]);
        assert_string_equal(text.data, cases[i][1]);
        buffer_free(&text);
    }
}

static void id_and_folder_go_everywhere(void **state)
{
    struct trials *one =
        reopen(trials_describe_command(WORDS("x", "{berth.dir}/\xff", "${berth.id}")), NULL);
    json_t *params = trials_params(one, 0);
    assert_true(json_is_object(params) && json_object_size(params) == 0);
    json_decref(params);
    assert_commands(one, "x|/jobs/7.1/\xff|${berth.id}");
    assert_commands(sweep(WORDS("o={berth.dir}/a"), WORDS("x", "{berth.id}"), OPTIONS(0)),
                    "x|7.1|--o=/jobs/7.1/a");
}

static void assert_expanded(struct trials *trials, int64_t index, const char *expected)
{
    json_t *values = trials_values(trials, index);
    char *text =
        trials_expand(trials, "{berth.dir}/{a}-{berth.id}", (struct trial){"7.1", "/a b", values});
    json_decref(values);
    assert_string_equal(text, expected);
    free(text);
    trials_destroy(trials);
}

static void any_text_can_be_filled_in(void **state)
{
    assert_expanded(sweep(WORDS("a=1,p q", "b=3"), WORDS("x"), OPTIONS(0)), 1, "/a b/p q-7.1");
    assert_expanded(reopen(trials_describe_command(WORDS("x")), NULL), 0, "/a b/{a}-7.1");
    struct error err;
    assert_expanded(reopen(trials_describe_lines(scratch_file("x\ny", 3), &err), &err), 1,
                    "/a b/{a}-7.1");
}

static int exit_status(char **command)
{
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        execv(command[0], command);
        _exit(127);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static void the_shell_reads_the_folder_inside_any_quotes(void **state)
{
    static const char lines[] =
        "test {berth.dir}/x = \"$FOLDER/x\"\n"
        "test \"it's {berth.dir}\" = \"it's $FOLDER\"\n"
        "test '\"{berth.dir}' = \"\\\"$FOLDER\"\n"
        "test \\\"{berth.dir} = \"\\\"$FOLDER\"\n"
        "test \"$(printf %s {berth.dir}){berth.dir}\" = \"$FOLDER$FOLDER\"\n";
    static const char folder[] = "/a b/it's \"$HOME\"\\\n\xff*";
    struct error err;
    struct trials *trials =
        reopen(trials_describe_lines(scratch_file(lines, strlen(lines)), &err), &err);
    setenv("FOLDER", folder, 1);
    assert_int_equal(trials_count(trials), 5);
    for (int64_t i = 0; i < trials_count(trials); i++) {
        struct strings command = {0};
        trials_command(trials, i, (struct trial){"7.1", folder}, &command);
        assert_int_equal(exit_status(command.items), 0);
        strings_free(&command);
    }
    trials_destroy(trials);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_go_in_place),
        cmocka_unit_test(other_braces_are_left_alone),
        cmocka_unit_test(templates_keep_a_value_in_one_argument),
        cmocka_unit_test(a_switch_is_there_or_absent),
        cmocka_unit_test(hydra_gets_the_trials_folder),
        cmocka_unit_test(hydra_reads_one_value),
        cmocka_unit_test(id_and_folder_go_everywhere),
        cmocka_unit_test(any_text_can_be_filled_in),
        cmocka_unit_test(the_shell_reads_the_folder_inside_any_quotes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
