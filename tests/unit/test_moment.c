#include "unit.h"

#include <stdlib.h>
#include <time.h>

#include "base/moment.h"

/* This is noon in Central Europe on 30 March 2030. Summer time begins in the night after it. */
#define NOW 1901098800.25

static int enter_zone(void **state)
{
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
    tzset();
    return 0;
}

static void each_form_means_what_it_says(void **state)
{
    static const char *const cases[][2] = {
        {"now", "2030-03-30T12:00:00+0100"},
        {"+0", "2030-03-30T12:00:00+0100"},
        {"+1h30m", "2030-03-30T13:30:01+0100"},
        {"+1d", "2030-03-31T13:00:01+0200"},
        {"22:00", "2030-03-30T22:00:00+0100"},
        {"12:00", "2030-03-30T12:00:00+0100"},
        {"11:59:59", "2030-03-31T11:59:59+0200"},
        {"7:05", "2030-03-31T07:05:00+0200"},
        {"2030-04-01", "2030-04-01T00:00:00+0200"},
        {"2030-04-01 22:00", "2030-04-01T22:00:00+0200"},
        {"2030-04-01T22:00:05.123456", "2030-04-01T22:00:05+0200"},
        {"2030-04-01T22:00Z", "2030-04-02T00:00:00+0200"},
        {"2030-04-01 22:00:00-05:30", "2030-04-02T05:30:00+0200"},
        {"2032-02-29", "2032-02-29T00:00:00+0100"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        double moment, again;
        assert_int_equal(parse_moment("", cases[i][0], NOW, &moment, NULL), 0);
        assert_string_equal(format_moment(moment).text, cases[i][1]);
        assert_int_equal(parse_moment("", cases[i][1], 0, &again, NULL), 0);
        assert_true(again == moment);
    }
}

static void anything_else_is_refused(void **state)
{
    static const char *const cases[] = {
        "",           "22",         "24:00",       "22:60",         "22:00pm",
        "3h",         "+",          "+-1h",        "-1h",           "30-04-01",
        "2030-02-30", "2030-13-01", "2030-04-01T", "2030-04-01 22", "01/04/2030",
        "tomorrow"};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct error err = {0};
        if (parse_moment("--start-at", cases[i], NOW, &(double){0}, &err) == 0)
            fail_msg("'%s' was accepted", cases[i]);
        assert_true(err.refused);
        assert_contains(err.text, "--start-at");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_means_what_it_says),
        cmocka_unit_test(anything_else_is_refused),
    };
    return cmocka_run_group_tests(tests, enter_zone, NULL);
}
