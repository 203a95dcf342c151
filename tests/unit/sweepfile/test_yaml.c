#include "fixture.h"

#include "sweepfile/document.h"

static void assert_value(const char *yaml, const char *python)
{
    char *text = xasprintf(
        "method: grid\ncommand: [t, '${args_no_hyphens}']\nparameters:\n x:\n  value: %s\n", yaml);
    char *expected = xasprintf("t|x=%s", python);
    assert_commands(trials_of(text, (struct typed){0}), expected);
    free(text);
    free(expected);
}

static void values_are_spelled_as_python_spells_them(void **state)
{
    static const char *const pairs[][2] = {
        {"1e-5", "1e-05"},
        {"3.0e-4", "0.0003"},
        {"1.0", "1.0"},
        {"100000.0", "100000.0"},
        {"1e6", "1000000"},
        {"1e30", "1e+30"},
        {"0.30000000000000004", "0.30000000000000004"},
        {"-.inf", "-inf"},
        {"1_000", "1000"},
        {"0x1F", "31"},
        {"0b11", "3"},
        {"010", "8"},
        {"08", "08"},
        {"1:30", "90"},
        {"1:75", "1:75"},
        {"1_2e3", "1_2e3"},
        {"1.2.3", "1.2.3"},
        {"yes", "True"},
        {"OFF", "False"},
        {"oN", "oN"},
        {"y", "y"},
        {"'no'", "no"},
        {"~", "None"},
        {"", "None"},
        {"''", ""},
        {"2024-01-31", "2024-01-31"},
        {"!!float 2", "2.0"},
        {"!!str 010", "010"},
        {"caf\xe9", "caf\xe9"},
        {"[1, a, null, \"it's\"]", "[1, 'a', None, \"it's\"]"},
        {"{a: [\"\\n\"]}", "{'a': ['\\n']}"},
    };
    for (size_t i = 0; i < LENGTH(pairs); i++)
        assert_value(pairs[i][0], pairs[i][1]);
    assert_warns(GRID "parameters: {x: {value: 010}}", (struct typed){0},
                 "line 3: YAML reads 010 as the number 8");
}

static void aliases_and_merges_are_followed(void **state)
{
    assert_value("[&a [1], *a]", "[[1], [1]]");
    assert_value("[&a {k: 1, l: 1}, &b {k: 2, m: 2}, {l: 3, <<: [*a, *b]}]",
                 "[{'k': 1, 'l': 1}, {'k': 2, 'm': 2}, {'k': 1, 'm': 2, 'l': 3}]");
    json_decref(
        read_text(GRID "shared: &v {value: 1}\nparameters: {x: *v}\n---\n", (struct typed){0}));
    assert_refused(GRID "paramters: &v {x: {value: 1}}", "did you mean 'parameters'?");
}

static void bad_yaml_is_refused_with_its_line(void **state)
{
    static const char *const cases[][2] = {
        {"# nothing\n", "f is empty"},
        {"- a\n", "line 1: this is not a sweep file"},
        {GRID "parameters:\n\tx: 1\n", "indent with spaces"},
        {GRID "name:\xc2\xa0x\nproject: b\n", "replace the no-break space"},
        {GRID "name: [a\nproject: b\n", "from line 3"},
        {GRID "name: \x01\n", "line 3: this is not YAML"},
        {GRID "name: \"\\0\"\n", "line 3: a NUL"},
        {GRID "method: random\n", "line 3: 'method' is also on line 2"},
        {GRID "---\n" GRID, "line 3: a second document"},
        {GRID "name: &a [*a]\n", "line 3: no &a ends before *a"},
        {GRID "<<: 1\n", "line 3: << merges only mappings"},
        {GRID "[a]: 1\n", "line 3: a key must be text"},
        {GRID "name: !!python/tuple [1]\n", "line 3: berth cannot read the tag !!python/tuple"},
        {GRID "parameters: {x: {value: !!int a}}", "line 3: 'a' is no !!int"},
        {GRID "parameters: {x: {value: .nan}}", "line 3: berth cannot pass a NaN"},
        {GRID "parameters: {x: {value: 99999999999999999999}}", "line 3: the number"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++)
        assert_refused(cases[i][0], cases[i][1]);
}

static void assert_repeats_refused(const char *start, const char *piece, size_t count,
                                   const char *message)
{
    struct buffer text = {0};
    buffer_add_text(&text, start);
    for (size_t i = 0; i < count; i++)
        buffer_add_text(&text, piece);
    assert_refused(text.data, message);
    buffer_free(&text);
}

static void limits_count_what_aliases_stand_for(void **state)
{
    assert_repeats_refused("", "[", 500000, "more than 32 levels");
    assert_repeats_refused("", "#", DOCUMENT_MAX_BYTES + 1, "larger than");
    assert_repeats_refused("[", "1,", DOCUMENT_MAX_NODES + 2, "limit of 100000 values");

    struct buffer wide = {0}, deep = {0}, wordy = {0};
    buffer_add_text(&wide, "- &a0 x\n");
    buffer_add_text(&deep, "- &a0 x\n");
    for (int i = 0; i < 40; i++) {
        buffer_printf(&wide, "- &a%d [*a%d, *a%d]\n", i + 1, i, i);
        buffer_printf(&deep, "- &a%d [*a%d]\n", i + 1, i);
    }
    buffer_printf(&wordy, "- &a %0100000d\n", 0);
    assert_refused(wide.data, "with its aliases written out");
    assert_refused(deep.data, "more than 32 levels");
    assert_repeats_refused(wordy.data, "- *a\n", 50, "with its aliases written out");
    buffer_free(&wide);
    buffer_free(&deep);
    buffer_free(&wordy);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_are_spelled_as_python_spells_them),
        cmocka_unit_test(aliases_and_merges_are_followed),
        cmocka_unit_test(bad_yaml_is_refused_with_its_line),
        cmocka_unit_test(limits_count_what_aliases_stand_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
