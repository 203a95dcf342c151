#include "unit.h"

#include "base/alloc.h"
#include "model/edit.h"
#include "model/limits.h"

static int parse(struct request *request, const char *words, struct error *err)
{
    struct strings list = {0};
    strings_split(&list, words, " ");
    json_t *options = json_from_strings(list.items);
    int result = request_parse(request, options, err);
    json_decref(options);
    strings_free(&list);
    return result;
}

static void options_fill_the_request(void **state)
{
    struct request request;
    assert_int_equal(
        parse(&request, "gpus=1/3 after=4,5.2 after=6 timeout=2h env=A=b=c hold priority=-2", NULL),
        0);
    assert_int_equal(request.gpus, 1);
    assert_float_equal(request.fraction, 1.0 / 3, 1e-6);
    assert_int_equal(request.after_count, 3);
    assert_int_equal(request.after[1].id.number, 2);
    assert_float_equal(request.timeout, 7200, 0);
    assert_string_equal(env_get(&request.env, "A"), "b=c");
    assert_true(request.hold);
    assert_int_equal(request.priority, -2);
    request_free(&request);
}

static void mistakes_name_their_cure(void **state)
{
    static const char *const cases[][2] = {
        {"gpus=0,1", "--devices 0,1"},
        {"gpus=1.5", "--gpu-mem SIZE"},
        {"gpus=-1", "needs a count"},
        {"gpus=1/0", "needs a count"},
        {"gpus=0.5 gpu-mem=8G", "only one"},
        {"gpus=0 gpu-mem=8G", "CPU job"},
        {"gpus=2 gpu-mem=auto", "give a size"},
        {"gpu-mem=8G no-guard", "drop --no-guard"},
        {"env=A", "NAME=VALUE"},
        {"env=CUDA_VISIBLE_DEVICES=0", "--devices"},
        {"after=x", "not a job id"},
        {"after=3.0", "not a job id"},
        {"retries=-1", "whole number"},
        {"hold=yes", "takes no value"},
        {"cpus", "needs a value"},
        {"stop-early=loss", "--stop-early needs METRIC:min"},
        {"stop-early=:min", "METRIC:min"},
        {"stop-early=loss:least", "METRIC:min"},
        {"rungs=1:3", "when --stop-early"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct request request;
        struct error err;
        assert_int_equal(parse(&request, cases[i][0], &err), -1);
        assert_true(err.refused);
        assert_contains(err.text, cases[i][1]);
        request_free(&request);
    }
}

static void the_last_value_of_a_variable_stands(void **state)
{
    struct request request;
    assert_int_equal(parse(&request, "env=A=1 env=AB=2 env=A=3", NULL), 0);
    assert_int_equal(request.env.count, 2);
    assert_string_equal(env_get(&request.env, "A"), "3");
    request_free(&request);
}

/* The input is `copies` options, each of which is `start` and then `repeats` times `piece`. */
struct input {
    const char *start, *piece;
    size_t repeats, copies;
};

static int check_input(int check(const json_t *, struct error *), struct input input,
                       struct error *err)
{
    struct buffer text = {0};
    json_t *options = json_array();
    buffer_add_text(&text, input.start);
    for (size_t i = 0; i < input.repeats; i++)
        buffer_add_text(&text, input.piece);
    for (size_t i = 0; i < input.copies; i++)
        json_array_append_new(options, json_text(text.data));
    int result = check(options, err);
    json_decref(options);
    buffer_free(&text);
    return result;
}

static void each_limit_can_be_reached_and_not_passed(void **state)
{
    static const struct {
        struct input most;
        const char *message;
        bool of_edit;
    } cases[] = {
        {{"name=", "x", 4096, 1}, "--name takes up to 4096 bytes"},
        {{"optimize=:min", "x", 4092, 1}, "--optimize takes up to 4096 bytes"},
        {{"env=A=", "x", 131069, 1}, "--env takes up to 131071 bytes"},
        {{"env=A=1", "", 0, 10000}, "up to 10000 variables"},
        {{"after=", "1.2, ", 50000, 2}, "--after takes up to 100000 ids"},
        {{"after-any=1", "", 0, 100000}, "--after-any takes up to 100000 ids"},
        {{"learn-from=", "1,", 10000, 1}, "up to 10000 ids"},
        {{"mean-over=", "a,", 1000, 1}, "up to 1000 names"},
        {{"metrics-from=a,b", "", 0, 100}, "up to 100 paths"},
        {{"priority=1", "", 0, 200}, "up to 200 changes", true},
        {{"env=A=1", "", 0, 10000}, "up to 10000 variables", true},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        __typeof__(changes_check) *check = cases[i].of_edit ? changes_check : options_check_limits;
        struct input input = cases[i].most;
        struct error err;
        assert_int_equal(check_input(check, input, &err), 0);
        ++*(input.repeats ? &input.repeats : &input.copies);
        assert_int_equal(check_input(check, input, &err), -1);
        assert_true(err.refused);
        assert_non_null(strstr(err.text, cases[i].message));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_fill_the_request),
        cmocka_unit_test(mistakes_name_their_cure),
        cmocka_unit_test(the_last_value_of_a_variable_stands),
        cmocka_unit_test(each_limit_can_be_reached_and_not_passed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
