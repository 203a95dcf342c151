#include "unit.h"

#include "base/alloc.h"
#include "model/job.h"

/* Each row gives the next state from held, queued, running, done, failed, cancelled and pruned. */
static const char *const expected[JOB_EVENT_COUNT] = {
    [ON_HOLD] = ".h.....",
    [ON_RELEASE] = "q......",
    [ON_CANCEL] = "cc.....",
    [ON_DEPENDENCY_FAILED] = "ff.....",
    [ON_START] = ".r.....",
    [ON_NEVER_STARTED] = "..q....",
    [ON_SUCCESS] = "..d....",
    [ON_FAILURE] = "..f....",
    [ON_STOPPED_TO_CANCEL] = "..c....",
    [ON_STOPPED_TO_PRUNE] = "..p....",
    [ON_RESTART] = "..q....",
    [ON_REQUEUE] = "..q....",
    [ON_AUTOMATIC_RETRY] = "..q....",
    [ON_MACHINE_FAULT] = "..q....",
    [ON_RETRY] = "...qqqq",
};

static void an_event_applies_in_exactly_its_own_states(void **state)
{
    for (int event = 0; event < JOB_EVENT_COUNT; event++) {
        for (int from = 0; from < JOB_STATE_COUNT; from++) {
            struct job_record job = {.state = from, .reason = REASON_LOST, 3, 4};
            bool applied = job_record_apply(&job, event, REASON_NONE);
            assert_int_equal(applied ? *job_state_name(job.state) : '.', expected[event][from]);
            assert_int_equal(job.reason, applied ? REASON_NONE : REASON_LOST);
            if (!applied)
                assert_true((int)job.state == from && job.retries == 3 && job.restarts == 4);
        }
    }
}

static void restarts_and_retries_are_counted_apart_until_the_user_retries(void **state)
{
    static const enum job_event life[] = {ON_START, ON_RESTART,         ON_START, ON_RESTART,
                                          ON_HOLD,  ON_RELEASE,         ON_START, ON_NEVER_STARTED,
                                          ON_START, ON_AUTOMATIC_RETRY, ON_START};
    struct job_record job = {.state = JOB_QUEUED};
    for (size_t i = 0; i < LENGTH(life); i++)
        assert_true(job_record_apply(&job, life[i], REASON_NONE));
    assert_true(job_record_apply(&job, ON_FAILURE, REASON_EXIT));
    assert_true(job.restarts == 2 && job.retries == 1 && job.reason == REASON_EXIT);
    assert_true(job_record_apply(&job, ON_RETRY, REASON_NONE));
    assert_true(job.restarts == 0 && job.retries == 0 && job.reason == REASON_NONE);
}

static void the_first_stop_stands_unless_a_cancellation_follows(void **state)
{
    struct attempt_record attempt = {0};
    struct job_record job = {.state = JOB_QUEUED, .attempts = &attempt, .attempt_count = 1};
    assert_false(job_record_request_stop(&job, STOP_CANCEL));
    job.state = JOB_RUNNING;
    assert_true(job_record_request_stop(&job, STOP_RESTART));
    assert_false(job_record_request_stop(&job, STOP_PRUNE));
    assert_int_equal(attempt.live.stop, STOP_RESTART);
    assert_true(job_record_request_stop(&job, STOP_CANCEL));
    assert_false(job_record_request_stop(&job, STOP_IDLE));
    assert_int_equal(attempt.live.stop, STOP_CANCEL);
}

static void every_state_is_either_unfinished_or_final(void **state)
{
    assert_int_equal(JOB_STATES_ALL, STATE_BIT(JOB_STATE_COUNT) - 1);
    assert_int_equal(JOB_STATES_UNFINISHED & JOB_STATES_FINAL, 0);
    assert_int_equal(job_state_names.count, JOB_STATE_COUNT);
    assert_int_equal(job_reason_names.count, REASON_COUNT);
}

static void an_outcome_must_say_how_the_command_ended(void **state)
{
    static const char *const cases[][2] = {
        {"{\"token\":\"t\",\"ended\":1,\"exit_code\":0}", NULL},
        {"{\"token\":\"t\",\"ended\":1,\"signal\":9,\"stopped\":\"idle\"}", NULL},
        {"{\"token\":\"t\",\"ended\":1,\"launch_error\":127}", NULL},
        {"{\"token\":\"t\",\"ended\":1}", "'exit_code' is missing"},
        {"{\"token\":\"t\",\"exit_code\":0}", "'ended' is missing"},
        {"{\"token\":\"t\",\"ended\":1,\"exit_code\":0,\"stopped\":\"hibernate\"}",
         "'stopped' has the unknown value 'hibernate'"},
    };
    for (size_t i = 0; i < LENGTH(cases); i++) {
        json_t *json = json_read(cases[i][0], strlen(cases[i][0]), NULL);
        struct outcome outcome = {0};
        struct error err = {0};
        assert_int_equal(outcome_decode(json, &outcome, &err), cases[i][1] ? -1 : 0);
        assert_string_equal(err.text, cases[i][1] ? cases[i][1] : "");
        record_free(outcome_fields, &outcome);
        json_decref(json);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_event_applies_in_exactly_its_own_states),
        cmocka_unit_test(restarts_and_retries_are_counted_apart_until_the_user_retries),
        cmocka_unit_test(the_first_stop_stands_unless_a_cancellation_follows),
        cmocka_unit_test(every_state_is_either_unfinished_or_final),
        cmocka_unit_test(an_outcome_must_say_how_the_command_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
