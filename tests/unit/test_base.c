#include "unit.h"

#include "base/alloc.h"
#include "base/cpuset.h"
#include "base/json_parser.h"
#include "base/map.h"
#include "base/text.h"
#include "base/units.h"
#include "draws.h"

static void sizes_are_powers_of_1024_in_any_spelling(void **state)
{
    static const char *const eight[] = {"8G",   "8g",    "8GB",   "8gb", "8GiB",
                                        "8gib", "8 GiB", "8192M", "8.0G"};
    uint64_t bytes;
    for (size_t i = 0; i < LENGTH(eight); i++) {
        assert_int_equal(parse_size("--gpu-mem", eight[i], &bytes, NULL), 0);
        assert_int_equal(bytes, 8 * GIB);
    }
    assert_int_equal(parse_size("x", ".5T", &bytes, NULL), 0);
    assert_int_equal(bytes, 512 * GIB);
    assert_string_equal(format_size(23 * GIB + 512 * MIB).text, "23.5 GiB");
    assert_string_equal(format_size(400 * MIB).text, "400 MiB");
}

static void bad_sizes_are_refused_by_name(void **state)
{
    static const char *const bad[] = {"",    "G",    "-1G",  "0G",   "8X",         "8GG",
                                      "8Gi", "1e3G", "nanG", "8,5G", "9999999999T"};
    struct error err;
    uint64_t bytes;
    for (size_t i = 0; i < LENGTH(bad); i++) {
        assert_int_equal(parse_size("--gpu-mem", bad[i], &bytes, &err), -1);
        assert_true(err.refused);
        assert_contains(err.text, "--gpu-mem");
    }
    assert_int_equal(parse_size("--gpu-mem", "8", &bytes, &err), -1);
    assert_contains(err.text, "needs a unit: write 8G");
}

static void durations_read_as_typed(void **state)
{
    static const struct {
        const char *text;
        double seconds;
    } good[] = {{"90s", 90},    {"1.5h", 5400},    {"1h30m", 5400},
                {"2d", 172800}, {"250ms", 0.25},   {"5min", 300},
                {"0", 0},       {"1:30:00", 5400}, {"2-12:00:00", 216000}};
    static const char *const bad[] = {"", "10", "-1s", "h", "1h30", "1:30", "soon", "999999d"};
    double seconds;
    for (size_t i = 0; i < LENGTH(good); i++) {
        assert_int_equal(parse_duration("--timeout", good[i].text, &seconds, NULL), 0);
        assert_float_equal(seconds, good[i].seconds, 1e-6);
    }
    for (size_t i = 0; i < LENGTH(bad); i++)
        assert_int_equal(parse_duration("--timeout", bad[i], &seconds, NULL), -1);
    assert_string_equal(format_duration(3725).text, "1h02m");
}

static void any_bytes_survive_json(void **state)
{
    static const char *const pieces[] = {
        "\\",       "\\udc80",      "\"",   "\xf4\x8f\xba\x80", "\xf0\x9f\x92\x80",
        "\xc3\xa9", "\xed\xb2\x80", "\x1b", "\xc2\x9b"};
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        struct buffer bytes = {0};
        for (int n = draw_below(&seed, 8); n > 0; n--)
            if (draw_below(&seed, 2))
                buffer_add_char(&bytes, 1 + draw_below(&seed, 255));
            else
                buffer_add_text(&bytes, pieces[draw_below(&seed, LENGTH(pieces))]);
        json_t *object = json_object();
        put_text(object, buffer_text(&bytes), buffer_text(&bytes));
        char *text = json_to_text(object);
        assert_null(strpbrk(text, "\n\x1b"));
        json_t *back = json_read(text, strlen(text), NULL);
        assert_true(json_equal(object, back));
        json_decref(back);
        json_decref(object);
        free(text);
        buffer_free(&bytes);
    }
}

static json_t *read_in_steps(const char *text, int *steps)
{
    struct json_parser *parser = json_parser_create(text, strlen(text));
    for (*steps = 1; !json_parser_advance(parser);)
        ++*steps;
    return json_parser_finish(parser);
}

static void json_in_steps_agrees_with_jansson(void **state)
{
    static const char *const pieces[] = {
        "[",  "]",    "{",  "}",   ",",     ":",      " ",           "\"a\":",    "\"]\\\"\"",
        "\"", "\\\\", "-1", "2e3", "null,", "\"b\",", "\"\\udcff\"", "{\"\":[]}", "\"\\u0000\""};
    uint64_t seed = 1;
    int valid = 0, steps;
    for (int round = 0; round < 50000; round++) {
        struct buffer text = {0};
        bool array = draw_below(&seed, 2);
        buffer_add_text(&text, array ? "[" : "{\"a\":");
        for (int n = draw_below(&seed, 6); n > 0; n--)
            buffer_add_text(&text, pieces[draw_below(&seed, LENGTH(pieces))]);
        buffer_add_char(&text, array ? ']' : '}');
        json_t *whole = json_read(text.data, text.length, NULL);
        json_t *stepwise = read_in_steps(text.data, &steps);
        if (whole != stepwise && !json_equal(whole, stepwise))
            fail_msg("they differ on %s", text.data);
        valid += whole != NULL;
        json_decref(whole);
        json_decref(stepwise);
        buffer_free(&text);
    }
    assert_in_range(valid, 5000, 45000);
}

static void long_json_takes_many_steps_and_deep_json_is_refused(void **state)
{
    struct buffer text = {0};
    int steps;
    for (int i = 0; i < 100000; i++)
        buffer_add_text(&text, i ? ",0" : "[[0");
    buffer_add_text(&text, "]]");
    json_t *value = read_in_steps(text.data, &steps);
    assert_int_equal(json_array_size(json_array_get(value, 0)), 100000);
    assert_in_range(steps, 100, 1000);
    json_decref(value);

    memset(text.data, '[', text.length / 2);
    memset(text.data + text.length / 2, ']', text.length / 2);
    text.data[text.length - 1] = text.length % 2 ? ' ' : ']';
    assert_null(read_in_steps(text.data, &steps));
    buffer_free(&text);
}

static void assert_shown(void (*show)(struct buffer *, const char *), const char *text,
                         const char *shown)
{
    struct buffer out = {0};
    show(&out, text);
    assert_string_equal(buffer_text(&out), shown);
    buffer_free(&out);
}

static void a_long_message_keeps_its_end(void **state)
{
    struct buffer input = {0};
    struct error err;
    while (input.length < 2 * sizeof err.text) {
        buffer_add_text(&input, "\xe6\x97\xa5");
        error_set(&err, true, ENOENT, "bad '%s'; try less", input.data);
        assert_non_null(skip_prefix(err.text, "bad '\xe6"));
        assert_string_equal(strrchr(err.text, '\''), "'; try less: No such file or directory");
        for (const char *rest = err.text; *rest; rest += utf8_decode(rest, &(uint32_t){0}))
            assert_true(utf8_decode(rest, &(uint32_t){0}) > 0);
    }
    buffer_free(&input);
}

static void text_is_inert(void **state)
{
    assert_shown(text_add_inert, "caf\xc3\xa9\x1b[2J\n\xff\xc2\x9b",
                 "caf\xc3\xa9\\x1b[2J\\n\\xff\\xc2\\x9b");
    assert_shown(text_add_quoted, "--lr=0.1", "--lr=0.1");
    assert_shown(text_add_quoted, "", "''");
    assert_shown(text_add_quoted, "it's $x", "'it'\\''s $x'");
    assert_shown(text_add_quoted, "a'\\\xff", "$'a\\'\\\\\\xff'");
}

static void guesses_are_near_or_absent(void **state)
{
    static const char *const names[] = {"gpus", "gpu-mem", "timeout", "retries"};
    static const char *const cases[][2] = {{"gpu", "gpus"},
                                           {"gpumem", "gpu-mem"},
                                           {"tiemout", "timeout"},
                                           {"gpu-memory", "gpu-mem"},
                                           {"banana", "none"}};
    for (size_t c = 0; c < LENGTH(cases); c++) {
        struct guess guess = {cases[c][0]};
        for (size_t n = 0; n < LENGTH(names); n++)
            guess_offer(&guess, names[n]);
        assert_string_equal(guess.best ? guess.best : "none", cases[c][1]);
    }
}

static void cpu_lists_round_trip(void **state)
{
    cpu_set_t set = cpuset_parse("0-3,8,63-65,1023");
    char *text = cpuset_format(&set);
    assert_int_equal(CPU_COUNT(&set), 9);
    assert_string_equal(text, "0-3,8,63-65,1023");
    free(text);
}

static void a_map_agrees_with_an_array(void **state)
{
    enum { KEYS = 300 };
    static char values[KEYS];
    bool present[KEYS] = {0};
    struct map map = {0};
    uint64_t seed = 2;
    for (int round = 0; round < 20000; round++) {
        int key = draw_below(&seed, KEYS), other = draw_below(&seed, KEYS);
        if ((present[key] = draw_below(&seed, 2)))
            map_put(&map, key, &values[key]);
        else
            map_remove(&map, key);
        assert_ptr_equal(map_get(&map, other), present[other] ? &values[other] : NULL);
    }
    map_free(&map);
}

static void lists_in_variables_keep_the_users_items(void **state)
{
    struct strings env = {0};
    env_set(&env, "P", "/a::/ours/x");
    env_prepend(&env, "P", "/ours");
    env_prepend(&env, "P", "/ours");
    assert_string_equal(env_get(&env, "P"), "/ours:/a::/ours/x");
    env_remove_item(&env, "P", "/ours");
    assert_string_equal(env_get(&env, "P"), "/a::/ours/x");
    env_unset(&env, "P");
    assert_null(env.items[0]);
    strings_free(&env);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_are_powers_of_1024_in_any_spelling),
        cmocka_unit_test(bad_sizes_are_refused_by_name),
        cmocka_unit_test(durations_read_as_typed),
        cmocka_unit_test(any_bytes_survive_json),
        cmocka_unit_test(json_in_steps_agrees_with_jansson),
        cmocka_unit_test(long_json_takes_many_steps_and_deep_json_is_refused),
        cmocka_unit_test(a_long_message_keeps_its_end),
        cmocka_unit_test(text_is_inert),
        cmocka_unit_test(guesses_are_near_or_absent),
        cmocka_unit_test(cpu_lists_round_trip),
        cmocka_unit_test(a_map_agrees_with_an_array),
        cmocka_unit_test(lists_in_variables_keep_the_users_items),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
