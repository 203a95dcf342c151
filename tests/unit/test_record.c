#include "unit.h"

#include "base/alloc.h"
#include "base/record.h"

enum colour { NO_COLOUR, RED, GREEN };
static const struct enum_names colours = {(const char *const[]){NULL, "red", "green"}, 3};

struct inner {
    char *name;
};

static const struct field inner_fields[] = {FIELD(inner, name, TEXT, REQUIRED), {NULL}};

struct sample {
    int id;
    bool flag;
    uint64_t size;
    struct optional_int code;
    double time;
    char *text;
    struct strings words;
    cpu_set_t cpus;
    json_t *list, *table;
    enum colour colour;
    struct inner inner;
    json_t *unknown;
};

static const struct field fields[] = {
    FIELD(sample, id, INT, REQUIRED),
    FIELD(sample, flag, BOOL, OPTIONAL),
    FIELD(sample, size, UINT64, OPTIONAL),
    FIELD(sample, code, OPTIONAL_INT, OPTIONAL),
    FIELD(sample, time, REAL, OPTIONAL),
    FIELD(sample, text, TEXT, OPTIONAL),
    FIELD(sample, words, STRINGS, OPTIONAL),
    FIELD(sample, cpus, CPUS, OPTIONAL),
    FIELD(sample, list, ARRAY, OPTIONAL),
    FIELD(sample, table, OBJECT, OPTIONAL),
    FIELD(sample, colour, ENUM, OPTIONAL, &colours),
    FIELD(sample, inner, RECORD, OPTIONAL, inner_fields),
    FIELD(sample, unknown, UNKNOWN, OPTIONAL),
    {NULL},
};

static int decode(const char *text, struct sample *sample, struct error *err)
{
    json_t *json = json_read(text, strlen(text), NULL);
    assert_non_null(json);
    *sample = (struct sample){0};
    int result = record_decode(fields, json, sample, err);
    json_decref(json);
    return result;
}

static void expect_rewritten(const char *text, const char *expected)
{
    struct sample sample;
    assert_int_equal(decode(text, &sample, NULL), 0);
    json_t *json = record_encode(fields, &sample, NULL);
    char *written = json_to_text(json);
    assert_string_equal(written, expected ? expected : text);
    free(written);
    json_decref(json);
    record_free(fields, &sample);
}

static void every_type_survives_a_round_trip(void **state)
{
    expect_rewritten("{\"id\":-3,\"flag\":true,\"size\":-1,\"code\":7,\"time\":1.5,"
                     "\"text\":\"a\\udcff\",\"words\":[\"\",\"b\"],\"cpus\":\"0-3,8\",\"list\":[],"
                     "\"table\":{},\"colour\":\"green\",\"inner\":{\"name\":\"\"}}",
                     NULL);
}

static void zero_is_written_only_where_it_differs_from_missing(void **state)
{
    expect_rewritten("{\"id\":0,\"flag\":false,\"size\":0,\"code\":0,\"text\":\"\",\"inner\":null}",
                     "{\"id\":0,\"code\":0,\"text\":\"\"}");
    expect_rewritten("{\"id\":0,\"code\":null}", "{\"id\":0}");
}

static void members_from_a_newer_release_are_written_back(void **state)
{
    expect_rewritten("{\"id\":1,\"phase\":{\"a\":[1]},\"unknown\":2}", NULL);
}

static void a_bad_field_is_named_and_leaves_the_record_empty(void **state)
{
    static const char *const cases[][2] = {
        {"{}", "'id' is missing"},
        {"[]", "'id' is missing"},
        {"{\"id\":null}", "'id' is missing"},
        {"{\"id\":\"1\"}", "'id' is not a whole number of 32 bits"},
        {"{\"id\":4294967296}", "'id' is not a whole number of 32 bits"},
        {"{\"id\":1,\"flag\":1}", "'flag' is not true or false"},
        {"{\"id\":1,\"size\":1.5}", "'size' is not a whole number"},
        {"{\"id\":1,\"code\":\"0\"}", "'code' is not a whole number"},
        {"{\"id\":1,\"time\":\"now\"}", "'time' is not a number"},
        {"{\"id\":1,\"text\":1}", "'text' is not a string"},
        {"{\"id\":1,\"words\":[\"a\",1]}", "'words' is not an array of strings"},
        {"{\"id\":1,\"list\":{}}", "'list' is not an array"},
        {"{\"id\":1,\"table\":[]}", "'table' is not an object"},
        {"{\"id\":1,\"text\":\"a\",\"colour\":\"blue\"}", "'colour' has the unknown value 'blue'"},
        {"{\"id\":1,\"text\":\"a\",\"inner\":{}}", "in 'inner', 'name' is missing"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct sample sample;
        struct error err;
        assert_int_equal(decode(cases[i][0], &sample, &err), -1);
        assert_string_equal(err.text, cases[i][1]);
        assert_true(sample.id == 0 && sample.colour == NO_COLOUR && !sample.text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_survives_a_round_trip),
        cmocka_unit_test(zero_is_written_only_where_it_differs_from_missing),
        cmocka_unit_test(members_from_a_newer_release_are_written_back),
        cmocka_unit_test(a_bad_field_is_named_and_leaves_the_record_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
