#include "fixture.h"

#include "sweep/warnings.h"

/* An `expected` of NULL stands for no warning. */
static void assert_warning(char **params, char **command, const char *pass, const char *expected)
{
    struct error err;
    json_t *notices = json_array();
    json_t *description = trials_describe_sweep(params, command, OPTIONS(.pass = pass), &err);
    if (!description)
        fail_msg("refused: %s", err.text);
    for (char **param = params; *param; param++)
        warn_of_param(*param, notices);
    warn_of_commands(description, NULL, notices);
    const char *first = text_of(json_array_get(notices, 0));
    if (expected ? !strstr(first, expected) : *first)
        fail_msg("%s -- %s: expected '%s', got '%s'", params[0], command[0],
                 expected ? expected : "", first);
    json_decref(description);
    json_decref(notices);
}

static void other_tools_formulas(void **state)
{
    static char *const cases[][2] = {
        {"x=choice(a,b)", "a list, as in a,b"},
        {"x=tune.choice([1,2])", "a list"},
        {"x=interval(0,1)", "write uniform:LOW:HIGH"},
        {"x=tag(log,interval(1,9))", "loguniform"},
        {"x=range(5)", "range:FIRST:LAST"},
        {"x=randint:1:5", "uniform:LOW:HIGH:1"},
        {"x=uniform:1:10:2", "are 1, 3 and so on up to 9"},
        {"x=1..5", "range:FIRST:LAST"},
        {"x=0,{1..5}", "range:FIRST:LAST"},
        {"x=log_uniform:1e-5:1e-2", "write loguniform:LOW:HIGH"},
        {"x=LogUniform[1e-5:1e-2]", "write loguniform:LOW:HIGH"},
        {"x=np.linspace(0,1,5)", "linspace:FIRST"},
        {"x=geomspace:1:100:3", "logspace:FIRST"},
        {"x=logspace:1e-5:1e-2:4", "write logspace:-5:-2:4"},
        {"x=logspace[0.001:10]", "write logspace:-3:1:5"},
        {"x=logspace:16:256:5:2", "write logspace:4:8:5:2"},
        {"x=range:0.1:0.5", "only one value"},
        {"x={berth.folder}/a", "write {berth.dir}"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_warning(WORDS(cases[i][0]), WORDS("x"), NULL, cases[i][1]);
    struct error err = refusal(WORDS("x=range(1,5)"), OPTIONS(0));
    assert_contains(err.text, "berth's range includes its end");
}

static void ordinary_values(void **state)
{
    for (char **param =
             WORDS("x=cuda:0,int:8,host:80", "x=12:30:00", "x=relu(0.1)", "x=a..b", "x=(0.9,0.99)",
                   "x=[\"choice(a,b)\"]", "x=logspace:-5:-2:4", "x=logspace:0:3",
                   "x=logspace:0.5:2.5", "x=logspace:18:24", "x=range:3:3", "x=range:1",
                   "x={berth.dir}/{berth.id}", "x=", "x=log", "x=s3://a:b", "x={\"berth\":1}");
         *param; param++)
        assert_warning(WORDS(*param), WORDS("x"), NULL, NULL);
}

static void placeholders_that_nothing_fills(void **state)
{
    assert_warning(WORDS("a=1"), WORDS("x", "-o={berth.folder}"), NULL, "{berth.folder}");
    assert_warning(WORDS("a=1"), WORDS("x", "{BERTH_DIR}"), NULL, "{BERTH_DIR}");
    assert_warning(WORDS("a=1"), WORDS("x"), "{berth.job}={value}", "{berth.job}");
    assert_warning(WORDS("batch-size=1"), WORDS("x", "{batch_size}"), NULL, "mean {batch-size}");
    assert_warning(WORDS("lr=1"), WORDS("x", "{LR}"), NULL, "mean {lr}");
    assert_warning(WORDS("berth.x=1", "a=1"), WORDS("x", "{berth.x}", "${berth.y}", "{b}", "{}"),
                   NULL, NULL);
}

static void scripts_that_cannot_see_a_parameter(void **state)
{
    char **params = WORDS("lr=1,2", "bs=3");
    assert_warning(params, WORDS("sh", "-c", "train"), NULL, "write {lr} in the script");
    assert_warning(params, WORDS("/bin/bash", "-lc", "train $lr ${lr}"), NULL, "never sees lr");
    assert_warning(params, WORDS("env", "bash", "-eo", "pipefail", "-c", "t {lr}"), NULL,
                   "sees bs");
    assert_warning(params, WORDS("sh", "-c", "train \"$@\""), NULL, "lr becomes the shell's $0");
    assert_warning(params, WORDS("sh", "-c", "train $1", "sh"), NULL, "never sees bs");
    assert_warning(params, WORDS("python3", "-u", "-c", "print(1)"), NULL, "never sees lr");

    assert_warning(params, WORDS("sh", "-c", "train {lr} {bs}"), NULL, NULL);
    assert_warning(params, WORDS("sh", "-c", "train \"$@\"", "sh"), NULL, NULL);
    assert_warning(params, WORDS("sh", "-c", "train $0 ${1}"), NULL, NULL);
    assert_warning(params, WORDS("sh", "-c", "train $2 $4", "sh"), "-{name} {value}", NULL);
    assert_warning(params, WORDS("sh", "-c", "for a; do train $a; done", "sh"), NULL, NULL);
    assert_warning(params, WORDS("bash", "train.sh", "-c", "config"), NULL, NULL);
    assert_warning(params, WORDS("python", "train.py", "-c", "config"), NULL, NULL);
    assert_warning(params, WORDS("python", "-mtorch.run", "train.py"), NULL, NULL);
    assert_warning(params, WORDS("python", "-c", "import train; train.main()"), NULL, NULL);
}

static void a_script_that_leaves_its_work_behind(void **state)
{
    assert_warning(WORDS("a=1"), WORDS("bash", "-c", "train {a} &"), NULL, "remove the &");
    assert_warning(WORDS("a=1"), WORDS("bash", "-c", "train {a} &> log"), NULL, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(other_tools_formulas),
        cmocka_unit_test(ordinary_values),
        cmocka_unit_test(placeholders_that_nothing_fills),
        cmocka_unit_test(scripts_that_cannot_see_a_parameter),
        cmocka_unit_test(a_script_that_leaves_its_work_behind),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
