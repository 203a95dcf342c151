#include "fixture.h"

#include <math.h>

#include "sweep/number.h"

static void assert_values(const char *param, const char *expected)
{
    struct trials *trials = sweep(WORDS((char *)param), WORDS("x"), OPTIONS(0));
    struct buffer text = {0};
    for (int64_t i = 0; i < trials_count(trials); i++) {
        json_t *params = trials_params(trials, i);
        buffer_printf(&text, "%s%s", i ? "; " : "", get_text(params, "w"));
        json_decref(params);
    }
    assert_string_equal(buffer_text(&text), expected);
    buffer_free(&text);
    trials_destroy(trials);
}

static void assert_formula(const char *word, const char *arguments, const char *expected)
{
    char text[100];
    snprintf(text, sizeof text, "w=%s[%s]", word, arguments);
    assert_values(text, expected);
    snprintf(text, sizeof text, "w=%s:%s", word, arguments);
    assert_values(text, expected);
}

static void lists(void **state)
{
    assert_values("w=100,200", "100; 200");
    assert_values("w=[100,200]", "100; 200");
    assert_values("w=[100, 200]", "100; 200");
    assert_values("w=[100]", "100");
    assert_values("w=[\"a,b\",c]", "a,b; c");
    assert_values("w='a]' , \"\",\"say \"hi\"!\"", "a]; ; say \"hi\"!");
    assert_values("w=[[64,64],[128]]", "[64,64]; [128]");
    assert_values("w=[1,2],(3,4)", "[1,2]; (3,4)");
    assert_values("w=[\"range:1:4\"]", "range:1:4");
}

static void values_stay_as_typed(void **state)
{
    assert_values("w=100", "100");
    assert_values("w=1e-3,010,1.10,yes", "1e-3; 010; 1.10; yes");
    assert_values("w=", "");
    assert_values("w= \"it's\" $x=1 ", " \"it's\" $x=1 ");
    assert_values("w=\xff\xfe,caf\xc3\xa9,a\nb", "\xff\xfe; caf\xc3\xa9; a\nb");
    assert_values("w=range,uniform,switch,cuda:0,h[0]", "range; uniform; switch; cuda:0; h[0]");
    assert_values("w=[a-z]+", "[a-z]+");
}

static void ranges(void **state)
{
    assert_formula("range", "4", "0; 1; 2; 3");
    assert_formula("range", "1:4", "1; 2; 3; 4");
    assert_formula("range", "3 : 3", "3");
    assert_formula("range", "0:5:2", "0; 2; 4");
    assert_formula("range", "5:1:-2", "5; 3; 1");
    assert_formula("range", "0.1:0.3:0.1", "0.1; 0.2; 0.3");
    assert_formula("range", "-0.3:0.3:0.3", "-0.3; 0.0; 0.3");
    assert_formula("range", "0.5:2", "0.5; 1.5");
    assert_formula("range", "1e-20:2e-20:1e-20", "1e-20; 2e-20");
    assert_formula("range", "9007199254740993:9007199254740994",
                   "9007199254740993; 9007199254740994");
}

static void spaced_values(void **state)
{
    assert_formula("linspace", "1:10", "1.0; 3.25; 5.5; 7.75; 10.0");
    assert_formula("linspace", "0:1:3", "0.0; 0.5; 1.0");
    assert_formula("linspace", "2:3:1", "2.0");
    assert_formula("linspace", "-0.1:0.3", "-0.1; 0.0; 0.1; 0.2; 0.3");
    assert_formula("logspace", "-4:-1:4", "0.0001; 0.001; 0.01; 0.1");
    assert_formula("logspace", "0:3:4:2", "1.0; 2.0; 4.0; 8.0");
    assert_formula("switch", "off:on", "off; on");
}

/* Half of the draws should fall below `median`. */
static void assert_draws(char *param, double low, double median, double high)
{
    struct trials *trials = sweep(WORDS(param), WORDS("x"), OPTIONS(0));
    assert_int_equal(trials_count(trials), 20);
    trials_destroy(trials);

    trials = sweep(WORDS(param), WORDS("x"), OPTIONS(.max_trials = 2000, SEED(1)));
    int below = 0;
    for (int64_t i = 0; i < trials_count(trials); i++) {
        json_t *params = trials_params(trials, i);
        double value = strtod(get_text(params, "w"), NULL);
        assert_true(value >= low && value <= high);
        below += value < median;
        json_decref(params);
    }
    assert_in_range(below, 900, 1100);
    trials_destroy(trials);
}

static void random_values(void **state)
{
    assert_draws("w=uniform[0.0:1.0]", 0, 0.5, 1);
    assert_draws("w=uniform:-4:2", -4, -1, 2);
    assert_draws("w=uniform:1000000:1000000.01", 1000000, 1000000.005, 1000000.01);
    assert_draws("w=loguniform[1e-5:1e-2]", 1e-5, sqrt(1e-7), 1e-2);
    assert_draws("w=loguniform:1e-5:1e-2", 1e-5, sqrt(1e-7), 1e-2);
}

/* Lists the values of 1,000 evenly spread draws, each with how often it came. */
static void assert_shares(const char *text, const char *expected)
{
    struct formula formula;
    struct buffer shares = {0};
    assert_int_equal(formula_parse(&formula, "w", text, NULL), 0);
    for (int i = 0, run = 0; i < 1000; i++) {
        struct label value = formula_draw(&formula, (i + 0.5) / 1000);
        run++;
        if (i == 999 || !streq(value.text, formula_draw(&formula, (i + 1.5) / 1000).text)) {
            buffer_printf(&shares, "%s%s*%d", shares.length ? " " : "", value.text, run);
            run = 0;
        }
    }
    assert_string_equal(buffer_text(&shares), expected);
    buffer_free(&shares);
}

static void a_third_number_is_a_step(void **state)
{
    assert_shares("uniform:2:5:1", "2*250 3*250 4*250 5*250");
    assert_shares("uniform[-3:4:2]", "-3*250 -1*250 1*250 3*250");
    assert_shares("uniform:0:0.3:0.1", "0.0*250 0.1*250 0.2*250 0.3*250");
    assert_shares("uniform:1e3:2e3:1000", "1000*500 2000*500");
    assert_shares("loguniform:16:64:16", "16*500 32*232 48*154 64*114");
    assert_shares("loguniform:1:11:10", "1*717 11*283");
}

static void only_sweep_files_have_normal_draws(void **state)
{
    assert_values("w=normal:0:1", "normal:0:1");
    assert_shares("normal:10:1:2", "6*1 8*158 10*682 12*158 14*1");
    assert_shares("lognormal:0:0.25:1", "0*3 1*945 2*52");
}

static void a_draw_leads_back_to_its_fraction(void **state)
{
    static const char *const texts[] = {"uniform:-4:2", "loguniform:1e-5:10", "normal:1e6:0.5",
                                        "lognormal:-3:2"};
    for (size_t i = 0; i < LENGTH(texts); i++)
        for (int percent = 1; percent < 100; percent++) {
            struct formula formula;
            assert_int_equal(formula_parse(&formula, "w", texts[i], NULL), 0);
            double value = strtod(formula_draw(&formula, percent / 100.0).text, NULL);
            assert_float_equal(formula_fraction(&formula, value), percent / 100.0, 1e-4);
        }
}

static void errors_name_the_parameter(void **state)
{
    static char *const cases[][2] = {
        {"w=range[a:b]", "'a' is not a number"},
        {"w=[1,2", "never closed"},
        {"w=1,2]", "no partner"},
        {"w=a(,b", "no partner"},
        {"w=[]", "missing"},
        {"w=1,,2", "missing"},
        {"w=1,", "no space after a comma"},
        {"w=\"a,b", "close the quote"},
        {"w=0,range:1:4", "cannot hold a formula"},
        {"w=range[1:4", "does not end with ]"},
        {"w=range[", "does not end with ]"},
        {"w=range[]", "not a number"},
        {"w=range:1:2:3:4", "range:FIRST:LAST:STEP"},
        {"w=range:0", "from 1 up"},
        {"w=range:5:1", "negative step"},
        {"w=range:1:5:0", "must not be 0"},
        {"w=range:0:1:1e-400", "too many digits"},
        {"w=range(1,4)", "did you mean range"},
        {"w=logunifrom:1e-5:1", "did you mean loguniform"},
        {"w=linspace:0:1:0.1", "the count"},
        {"w=linspace:0:1e999", "too large"},
        {"w=logspace:1:1000", "exponents"},
        {"w=logspace:0:1:2:-2", "base"},
        {"w=uniform:0:1:0", "must be above 0"},
        {"w=uniform:0:1:20", "--max-trials sets the number"},
        {"w=uniform:0:1e30:1", "larger step"},
        {"w=uniform:1:0", "below the second"},
        {"w=loguniform:0:1", "above 0"},
        {"w=switch:yes:no", "switch:off:on"},
        {"w=switch:on:on", "switch:off:on"},
        {"--w=1", "dash"},
        {"w w=1", "space"},
        {"berth.id=1", "berth's own"},
        {"=1", "empty"},
        {"train.py", "NAME=VALUES"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct error err = refusal(WORDS("a=1", cases[i][0]), OPTIONS(0));
        assert_contains(err.text, cases[i][0]);
        assert_contains(err.text, cases[i][1]);
    }
    struct error err = refusal(WORDS("w=1", "w=2"), OPTIONS(0));
    assert_contains(err.text, "parameter w is given twice");
}

static void numbers_are_rounded_as_libc_rounds_them(void **state)
{
    static const char *const texts[] = {
        "0.1",   "-2.5e-3", "+7",     ".5",     "5.",   "123456789012345e7",
        "1e-22", "1e23",    "1e-400", "4.35E2", "1e99", "0.30000000000000004"};
    for (size_t i = 0; i < LENGTH(texts); i++) {
        struct number number = {0};
        assert_ptr_equal(number_scan(texts[i], &number), strchr(texts[i], '\0'));
        assert_true(number.value == strtod(texts[i], NULL));
    }
    assert_false(is_number(".") || is_number("-") || is_number("1e") || is_number("0x10"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists),
        cmocka_unit_test(values_stay_as_typed),
        cmocka_unit_test(ranges),
        cmocka_unit_test(spaced_values),
        cmocka_unit_test(random_values),
        cmocka_unit_test(a_third_number_is_a_step),
        cmocka_unit_test(only_sweep_files_have_normal_draws),
        cmocka_unit_test(a_draw_leads_back_to_its_fraction),
        cmocka_unit_test(errors_name_the_parameter),
        cmocka_unit_test(numbers_are_rounded_as_libc_rounds_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
