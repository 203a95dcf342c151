#include "unit.h"

#include "base/alloc.h"
#include "model/request.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_fill_the_request),
        cmocka_unit_test(mistakes_name_their_cure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
