#include "unit.h"

#include "base/units.h"
#include "sched/outcome.h"

#define EXITED(code, ...) (&(struct outcome){.exit_code = {true, code}, __VA_ARGS__})
#define KILLED(...) (&(struct outcome){.signal = {true, 9}, __VA_ARGS__})
#define SMALL_GPU .capacity = 16 * GIB, .largest_capacity = 24 * GIB

/* The arguments after `name` fill in a struct attempt_end. */
#define EXPECT(expected_event, expected_name, ...)                                                 \
    do {                                                                                           \
        struct verdict verdict = sched_judge_attempt(&(struct attempt_end){__VA_ARGS__});          \
        assert_int_equal(verdict.event, expected_event);                                           \
        assert_string_equal(verdict.name, expected_name);                                          \
        if (verdict.event == ON_FAILURE)                                                           \
            assert_string_equal(job_reason_name(verdict.reason), expected_name);                   \
        else                                                                                       \
            assert_int_equal(verdict.reason, REASON_NONE);                                         \
    } while (0)

static void a_cancellation_wins_unless_the_job_ended_by_itself_first(void **state)
{
    EXPECT(ON_STOPPED_TO_CANCEL, "cancelled", NULL, STOP_CANCEL);
    EXPECT(ON_STOPPED_TO_CANCEL, "cancelled", EXITED(0, .stopped = STOP_CANCEL), STOP_CANCEL);
    EXPECT(ON_STOPPED_TO_CANCEL, "cancelled", KILLED(.stopped = STOP_RESTART), STOP_CANCEL);
    EXPECT(ON_SUCCESS, "done", EXITED(0), STOP_CANCEL);
    EXPECT(ON_FAILURE, "exit", EXITED(1), STOP_CANCEL, .has_retries = true);
}

static void no_outcome_is_lost_and_no_start_is_a_launch_failure(void **state)
{
    EXPECT(ON_FAILURE, "lost", NULL);
    EXPECT(ON_FAILURE, "lost", NULL, STOP_PRUNE);
    EXPECT(ON_FAILURE, "launch", &(struct outcome){.launch_error = 127});
}

static void a_job_that_berth_stopped_is_never_done(void **state)
{
    static const struct {
        enum stop why;
        enum job_event event;
        const char *name;
    } stops[] = {
        {STOP_CANCEL, ON_STOPPED_TO_CANCEL, "cancelled"},
        {STOP_PRUNE, ON_STOPPED_TO_PRUNE, "pruned"},
        {STOP_RESTART, ON_RESTART, "restarted"},
        {STOP_TIMEOUT, ON_FAILURE, "timeout"},
        {STOP_IDLE, ON_FAILURE, "timeout"},
        {STOP_INTERRUPT, ON_FAILURE, "interrupted"},
    };
    for (size_t i = 0; i < sizeof stops / sizeof *stops; i++) {
        EXPECT(stops[i].event, stops[i].name, EXITED(0, .stopped = stops[i].why));
        /* If the keeper did not know the reason, the daemon's own record of it counts. */
        EXPECT(stops[i].event, stops[i].name, EXITED(0, .stopped = STOP_OTHER), stops[i].why);
    }
    EXPECT(ON_FAILURE, "interrupted", EXITED(0, .stopped = STOP_OTHER));
    EXPECT(ON_REQUEUE, "preempted", EXITED(0, .stopped = STOP_RESTART), STOP_PREEMPT);
    EXPECT(ON_REQUEUE, "requeued", KILLED(.stopped = STOP_RESTART), STOP_REQUEUE);
    EXPECT(ON_FAILURE, "timeout", KILLED(.stopped = STOP_TIMEOUT), STOP_PREEMPT);
    EXPECT(ON_SUCCESS, "done", EXITED(0), STOP_PREEMPT);
}

static void otherwise_the_exit_status_decides(void **state)
{
    EXPECT(ON_SUCCESS, "done", EXITED(0, .refusals = 3), .is_auto = true, SMALL_GPU);
    EXPECT(ON_SUCCESS, "done", EXITED(0), STOP_PRUNE);
    EXPECT(ON_FAILURE, "exit", EXITED(2, .refusals = 3));
    EXPECT(ON_FAILURE, "signal", KILLED());
}

static void a_job_that_the_guard_misled_is_restarted_once(void **state)
{
    EXPECT(ON_RESTART, "restarted", EXITED(1, .misled = true), .is_auto = true);
    EXPECT(ON_FAILURE, "exit", EXITED(1, .misled = true), .is_auto = true, .was_misled = true);
    EXPECT(ON_FAILURE, "exit", EXITED(1, .misled = true), STOP_CANCEL, .is_auto = true);
}

static void only_an_auto_job_moves_to_a_larger_gpu(void **state)
{
    const struct outcome *short_of_20 = EXITED(1, .refused_need = 20 * GIB);
    EXPECT(ON_RESTART, "restarted", short_of_20, .is_auto = true, SMALL_GPU);
    EXPECT(ON_FAILURE, "gpu-memory", short_of_20, SMALL_GPU);
    EXPECT(ON_FAILURE, "gpu-memory", short_of_20, STOP_CANCEL, .is_auto = true, SMALL_GPU);
    EXPECT(ON_FAILURE, "gpu-memory", KILLED(.refused_need = 25 * GIB), .is_auto = true, SMALL_GPU);
    EXPECT(ON_FAILURE, "gpu-memory", EXITED(1, .refused_need = GIB), .is_auto = true,
           .capacity = 24 * GIB - 1, .largest_capacity = 24 * GIB);

    struct attempt_end end = {short_of_20, .is_auto = true, SMALL_GPU};
    assert_int_equal(sched_judge_attempt(&end).min_gpu_mem, 20 * GIB);
    end.outcome = EXITED(1, .refused_need = 15 * GIB);
    assert_int_equal(sched_judge_attempt(&end).min_gpu_mem, 16 * GIB + 1);
}

static void a_failure_is_retried_unless_its_berth_run_is_exiting(void **state)
{
    EXPECT(ON_AUTOMATIC_RETRY, "exit", EXITED(1, .leaving = true), .has_retries = true);
    EXPECT(ON_AUTOMATIC_RETRY, "lost", NULL, .has_retries = true);
    EXPECT(ON_AUTOMATIC_RETRY, "exit", EXITED(1), .has_retries = true, .foreground = true);
    EXPECT(ON_FAILURE, "exit", EXITED(1, .leaving = true), .has_retries = true, .foreground = true);
    EXPECT(ON_FAILURE, "lost", NULL, .has_retries = true, .foreground = true);
    EXPECT(ON_STOPPED_TO_PRUNE, "pruned", KILLED(.stopped = STOP_PRUNE), .has_retries = true);
    assert_int_equal(sched_judge_attempt(&(struct attempt_end){.has_retries = true}).state,
                     JOB_FAILED);
}

static void an_auto_job_that_sharing_may_have_slowed_gets_its_time_again_alone(void **state)
{
    const struct outcome *late = KILLED(.stopped = STOP_TIMEOUT);
    struct attempt_end end = {late, .has_retries = true, .is_auto = true, .may_have_slowed = true};
    assert_true(sched_judge_attempt(&end).event == ON_RESTART && sched_judge_attempt(&end).crowded);
    EXPECT(ON_FAILURE, "timeout", late, .is_auto = true);
    EXPECT(ON_FAILURE, "timeout", late, .may_have_slowed = true);
    EXPECT(ON_FAILURE, "timeout", KILLED(.stopped = STOP_IDLE), .is_auto = true,
           .may_have_slowed = true);
    EXPECT(ON_STOPPED_TO_CANCEL, "cancelled", late, STOP_CANCEL, .is_auto = true,
           .may_have_slowed = true);
}

static void expect_delegated(enum job_event event, const char *name, struct delegated_end end)
{
    struct verdict verdict = sched_judge_delegated(&end);
    assert_int_equal(verdict.event, event);
    assert_string_equal(verdict.name, name);
    assert_int_equal(verdict.reason != REASON_NONE, event == ON_FAILURE);
}

#define DELEGATED(event, name, ...)                                                                \
    expect_delegated(event, name, (struct delegated_end){__VA_ARGS__})

static void a_machines_verdict_stands_but_the_head_decides_on_retries(void **state)
{
    DELEGATED(ON_SUCCESS, "done", "done", STOP_CANCEL);
    DELEGATED(ON_STOPPED_TO_PRUNE, "pruned", "pruned", STOP_PRUNE);
    DELEGATED(ON_STOPPED_TO_CANCEL, "cancelled", "cancelled", .has_retries = true);
    DELEGATED(ON_RESTART, "restarted", "restarted");
    DELEGATED(ON_STOPPED_TO_PRUNE, "pruned", "restarted", STOP_PRUNE);
    DELEGATED(ON_REQUEUE, "preempted", "preempted");
    DELEGATED(ON_REQUEUE, "requeued", "cancelled", STOP_REQUEUE);
    DELEGATED(ON_FAILURE, "gpu-memory", "gpu-memory");
    DELEGATED(ON_AUTOMATIC_RETRY, "exit", "exit", .has_retries = true);
    DELEGATED(ON_FAILURE, "exit", "exit", STOP_CANCEL, .has_retries = true);
    DELEGATED(ON_FAILURE, "lost", "a word from a later release");
}

static void a_machines_fault_is_not_the_jobs_until_it_keeps_happening(void **state)
{
    DELEGATED(ON_MACHINE_FAULT, "lost", "lost", .has_retries = true);
    DELEGATED(ON_MACHINE_FAULT, "interrupted", "interrupted", .machine_faults = 2);
    DELEGATED(ON_FAILURE, "lost", "lost", .machine_faults = 3);
    DELEGATED(ON_AUTOMATIC_RETRY, "lost", "lost", .has_retries = true, .machine_faults = 3);
    DELEGATED(ON_STOPPED_TO_CANCEL, "cancelled", "lost", STOP_CANCEL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cancellation_wins_unless_the_job_ended_by_itself_first),
        cmocka_unit_test(no_outcome_is_lost_and_no_start_is_a_launch_failure),
        cmocka_unit_test(a_job_that_berth_stopped_is_never_done),
        cmocka_unit_test(otherwise_the_exit_status_decides),
        cmocka_unit_test(a_job_that_the_guard_misled_is_restarted_once),
        cmocka_unit_test(only_an_auto_job_moves_to_a_larger_gpu),
        cmocka_unit_test(a_failure_is_retried_unless_its_berth_run_is_exiting),
        cmocka_unit_test(an_auto_job_that_sharing_may_have_slowed_gets_its_time_again_alone),
        cmocka_unit_test(a_machines_verdict_stands_but_the_head_decides_on_retries),
        cmocka_unit_test(a_machines_fault_is_not_the_jobs_until_it_keeps_happening),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
