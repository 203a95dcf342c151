/* src/daemon/jobs on a scratch store. No process is started. */
#include "scratch.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "daemon/jobs/bulk.h"
#include "daemon/jobs/dependencies.h"
#include "daemon/jobs/queue.h"

static struct loop loop;
static struct home home;
static struct machine machine;
static struct jobs jobs;

/* Settles every batch, however many slices that takes. */
static void settle(void)
{
    jobs_settle(&jobs);
    while (jobs.backlog_task.active || jobs.purge_task.active)
        ev_run(loop.ev, EVRUN_ONCE);
}

static int set_up(void **state)
{
    if (scratch_create(state) < 0)
        return -1;
    loop = (struct loop){ev_loop_new(EVFLAG_NOENV)};
    home = (struct home){.user = *state, .store = *state};
    jobs = (struct jobs){&loop, &home, store_open(*state, NULL), &machine};
    jobs_init(&jobs);
    return 0;
}

static int tear_down(void **state)
{
    for (struct batch *batch = NULL; (batch = batch_next_unfinished(&jobs, batch));)
        batch_apply(batch, ON_CANCEL);
    settle();
    jobs_drop_finished(&jobs);
    int result = jobs.batches.count || jobs.groups.count ? -1 : store_commit(jobs.store, NULL);
    map_free(&jobs.batches);
    map_free(&jobs.groups_by_key);
    map_free(&jobs.lanes_by_key);
    store_close(jobs.store);
    ev_loop_destroy(loop.ev);
    free(loop.events);
    return result | scratch_remove(state);
}

/* `options` has spaces between them. */
static struct batch *submit(int64_t size, const char *options)
{
    struct strings words = {0};
    strings_split(&words, options, " ");
    struct batch_spec spec = {.kind = size == 1 ? BATCH_SUBMIT : BATCH_SWEEP,
                              .options = json_from_strings(words.items),
                              .origin = xstrdup("/"),
                              .scope_gpus = json_array()};
    json_t *encoded = record_encode(batch_spec_fields, &spec, NULL);
    struct batch *batch = batch_create(&jobs, &spec, NULL);
    batch_add(batch, size, 0, (json_t *[PART_COUNT]){encoded, json_null(), json_null()});
    json_decref(encoded);
    record_free(batch_spec_fields, &spec);
    strings_free(&words);
    settle();
    return batch;
}

/* Returns the id of the job that the scheduler would see for the first group. */
static struct label first_in_queue(void)
{
    struct job *front[AUTO_LOOKAHEAD];
    const struct demand_group *group = list_item(jobs.groups.first, struct demand_group, link);
    return group && group_front(group, front) ? job_id_format(front[0]->record.id)
                                              : (struct label){"none"};
}

static bool apply(struct batch *batch, int64_t number, enum job_event event)
{
    struct job *job = job_open(batch, number);
    bool applied = job_apply(job, event, event == ON_FAILURE ? REASON_EXIT : REASON_NONE);
    job_close(job);
    settle();
    return applied;
}

static void run_to(struct batch *batch, int64_t number, enum job_event end)
{
    assert_true(apply(batch, number, ON_START));
    assert_true(apply(batch, number, end));
}

static int64_t retry(struct batch *batch, int64_t number, unsigned states)
{
    struct selection selection = {number, states};
    assert_true(jobs_retry(batch, &selection, NULL));
    settle();
    return selection.changed;
}

static int64_t count_rows(const struct batch *batch)
{
    int64_t counts[JOB_STATE_COUNT] = {0};
    store_count_jobs(jobs.store, batch->record.id, counts);
    return job_count_in(counts, JOB_STATES_ALL);
}

static void an_event_that_does_not_apply_changes_and_stores_nothing(void **state)
{
    struct batch *batch = submit(3, "hold");
    assert_false(apply(batch, 1, ON_START));
    assert_false(apply(batch, 1, ON_SUCCESS));
    assert_int_equal(batch_apply(batch, ON_RETRY), 0);
    assert_int_equal(batch->counts[JOB_HELD], 3);
    assert_int_equal(count_rows(batch), 0);
    assert_string_equal(first_in_queue().text, "none");
}

static void a_million_jobs_change_together_without_rows(void **state)
{
    struct batch *batch = submit(1000000, "");
    run_to(batch, 1, ON_SUCCESS);
    assert_int_equal(batch->resident.count, 1);
    assert_int_equal(batch_apply(batch, ON_HOLD), 999999);
    assert_int_equal(batch_apply(batch, ON_RELEASE), 999999);
    settle();
    assert_string_equal(first_in_queue().text, "1.2");
    assert_int_equal(batch_apply(batch, ON_CANCEL), 999999);
    settle();
    assert_int_equal(count_rows(batch), 1);

    struct event event;
    jobs_drop_finished(&jobs);
    assert_true(loop_take_event(&loop, &event));
    assert_true(event.kind == EVENT_BATCH_CLOSED && event.job.batch == 1);
    assert_false(loop_take_event(&loop, &event));
    batch = batch_open(&jobs, 1);
    assert_true(batch->counts[JOB_DONE] == 1 && batch->counts[JOB_CANCELLED] == 999999);
}

static void a_job_that_is_queued_again_keeps_its_place(void **state)
{
    struct batch *first = submit(2, ""), *second = submit(2, "");
    submit(1, "priority=1");
    assert_int_equal(jobs.groups.count, 2);
    apply(first, 1, ON_START);
    run_to(first, 2, ON_SUCCESS);
    assert_string_equal(first_in_queue().text, "2.1");
    apply(first, 1, ON_RESTART);
    assert_string_equal(first_in_queue().text, "1.1");
    apply(first, 1, ON_HOLD);
    apply(second, 1, ON_CANCEL);
    assert_string_equal(first_in_queue().text, "2.2");
}

static void a_batch_at_its_limit_leaves_the_queue(void **state)
{
    struct batch *batch = submit(3, "max-parallel=1");
    apply(batch, 1, ON_START);
    assert_string_equal(first_in_queue().text, "none");
    apply(batch, 1, ON_FAILURE);
    assert_string_equal(first_in_queue().text, "1.2");
}

static void a_failure_passes_down_a_chain_and_a_retry_revives_it(void **state)
{
    struct batch *sweep = submit(2, "hold"), *after_one = submit(1, "after=1.1");
    struct batch *after_all = submit(1, "after=1"), *last = submit(5, "after=3");
    batch_apply(sweep, ON_RELEASE);
    run_to(sweep, 1, ON_SUCCESS);
    assert_true(after_one->base.group && !after_all->base.group);
    run_to(sweep, 2, ON_FAILURE);
    assert_int_equal(last->counts[JOB_FAILED], 5);
    assert_int_equal(last->record.rest_reason, REASON_DEPENDENCY);

    assert_int_equal(retry(sweep, 0, STATE_BIT(JOB_FAILED)), 1);
    assert_int_equal(retry(after_all, 0, JOB_STATES_FINAL), 1);
    assert_false(after_all->record.ready);
    assert_int_equal(dependency_awaited(after_all)->id.batch, 1);
    run_to(sweep, 2, ON_STOPPED_TO_PRUNE);
    assert_non_null(after_all->base.group);
}

static void removing_a_waiting_batch_fails_those_that_run_after_it(void **state)
{
    struct batch *removed = submit(2, ""), *dependent = submit(1, "after=1");
    struct job_id id;
    batch_apply(removed, ON_CANCEL);
    settle();
    assert_true(jobs_prepare_removal(removed, NULL));
    jobs_remove(removed);
    assert_int_equal(dependent->counts[JOB_FAILED], 1);
    assert_null(batch_find(&jobs, "1", &id, NULL));
}

static void a_dependency_that_is_met_is_not_read_again(void **state)
{
    struct batch *first = submit(1, ""), *second = submit(1, ""), *third = submit(1, "");
    struct batch *last = submit(1, "after=1,2,3");
    run_to(first, 0, ON_SUCCESS);
    jobs_drop_finished(&jobs);
    run_to(second, 0, ON_SUCCESS);
    assert_null(map_get(&jobs.batches, 1));
    assert_int_equal(dependency_awaited(last)->id.batch, 3);
    run_to(third, 0, ON_SUCCESS);
    assert_true(last->record.ready);
}

static void a_dependency_that_is_retried_is_awaited_again(void **state)
{
    struct batch *sweep = submit(2, ""), *last = submit(1, "after=1.1,1.2");
    run_to(sweep, 1, ON_SUCCESS);
    retry(sweep, 1, JOB_STATES_FINAL);
    run_to(sweep, 2, ON_SUCCESS);
    assert_false(last->record.ready);
    assert_int_equal(dependency_awaited(last)->id.number, 1);
    run_to(sweep, 1, ON_SUCCESS);
    assert_true(last->record.ready);
}

static void a_late_dependency_that_fails_does_not_wait_for_an_early_one(void **state)
{
    struct batch *sweep = submit(2, ""), *last = submit(1, "after=1.1,1.2");
    run_to(sweep, 2, ON_FAILURE);
    assert_int_equal(last->counts[JOB_FAILED], 1);
}

static void a_locked_batch_starts_nothing_and_ignores_its_dependencies(void **state)
{
    struct batch *first = submit(1, ""), *second = submit(1, "after=1");
    batch_lock(first, state);
    batch_lock(second, state);
    settle();
    assert_string_equal(first_in_queue().text, "none");
    apply(first, 0, ON_CANCEL);
    jobs_drop_finished(&jobs);
    assert_int_equal(second->counts[JOB_QUEUED], 1);
    assert_false(jobs_prepare_removal(first, NULL));

    batch_unlock(second);
    settle();
    assert_int_equal(second->counts[JOB_FAILED], 1);
    assert_true(jobs_prepare_removal(first, NULL));
    batch_unlock(first);
}

static struct batch *submit_with_rows(int64_t size)
{
    struct batch *batch = submit(size, "");
    for (int64_t number = 1; number <= size; number++)
        apply(batch, number, ON_HOLD);
    return batch;
}

static void an_event_reaches_each_job_once_over_many_slices(void **state)
{
    struct batch *batch = submit_with_rows(1000);
    struct selection all = {.states = JOB_STATES_ALL};
    int slices = 1;
    while (!batch_apply_to(batch, ON_RELEASE, &all, &(struct slice){clock_steady() + 1e-4}))
        slices++;
    assert_true(slices > 1);
    assert_int_equal(all.changed, 1000);
    assert_int_equal(batch->base.queued.count, 1000);
    batch->keep_until = 0;
}

static void the_next_daemon_purges_the_rows_of_a_removed_batch(void **state)
{
    struct batch *removed = submit_with_rows(500), *kept = submit_with_rows(200);
    batch_apply(removed, ON_CANCEL);
    settle();
    store_remove_batch(jobs.store, &removed->record);
    assert_true(count_rows(removed) > 0);
    jobs_init(&jobs);
    settle();
    assert_int_equal(count_rows(removed), 0);
    assert_int_equal(count_rows(kept), 200);
    assert_false(store_purge(jobs.store));
}

static void the_scheduler_sees_the_first_groups_of_each_lane(void **state)
{
    enum { COUNT = 2 * LANE_LOOKAHEAD };
    struct batch *by_rank[COUNT];
    for (int i = 0; i < COUNT; i++) {
        int rank = i * 37 % COUNT;
        char *options = xasprintf("priority=%d", -rank);
        by_rank[rank] = submit(1, options);
        free(options);
    }
    assert_false(submit(1, "cpus=2 priority=-999")->base.group->distant);
    for (int gone = 0; gone < COUNT; gone++) {
        for (int rank = gone; rank < COUNT; rank++)
            assert_int_equal(by_rank[rank]->base.group->distant, rank - gone >= LANE_LOOKAHEAD);
        assert_int_equal(jobs.groups.count, MIN(COUNT - gone, LANE_LOOKAHEAD) + 1);
        apply(by_rank[gone], 0, ON_CANCEL);
    }
}

#define jobs_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        jobs_test(an_event_that_does_not_apply_changes_and_stores_nothing),
        jobs_test(a_million_jobs_change_together_without_rows),
        jobs_test(a_job_that_is_queued_again_keeps_its_place),
        jobs_test(a_batch_at_its_limit_leaves_the_queue),
        jobs_test(a_failure_passes_down_a_chain_and_a_retry_revives_it),
        jobs_test(removing_a_waiting_batch_fails_those_that_run_after_it),
        jobs_test(a_dependency_that_is_met_is_not_read_again),
        jobs_test(a_dependency_that_is_retried_is_awaited_again),
        jobs_test(a_late_dependency_that_fails_does_not_wait_for_an_early_one),
        jobs_test(a_locked_batch_starts_nothing_and_ignores_its_dependencies),
        jobs_test(an_event_reaches_each_job_once_over_many_slices),
        jobs_test(the_next_daemon_purges_the_rows_of_a_removed_batch),
        jobs_test(the_scheduler_sees_the_first_groups_of_each_lane),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
