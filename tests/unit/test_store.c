#include <sqlite3.h>

#include "scratch.h"

#include "base/units.h"
#include "store/history.h"
#include "store/store.h"

static struct batch_record add_batch(struct store *store, int64_t size)
{
    struct batch_record batch = {.size = size, .rest = JOB_QUEUED};
    json_t *part = json_object();
    put_text(part, "text", "not UTF-8: \xff");
    store_add_batch(store, &batch, 100 + size, (json_t *const[]){part, part, part});
    json_decref(part);
    return batch;
}

static void only_what_was_committed_survives(void **state)
{
    struct store *store = store_open(*state, NULL);
    struct batch_record kept = add_batch(store, 5), read;
    assert_int_equal(store_commit(store, NULL), 0);
    struct batch_record dropped = add_batch(store, 6);
    store_close(store);

    store = store_open(*state, NULL);
    assert_false(store_read_batch(store, dropped.id, &read));
    assert_true(store_read_batch(store, kept.id, &read));
    assert_int_equal(read.size, 5);
    assert_int_equal(store_find_nonce(store, 105), kept.id);
    json_t *context = store_read_context(store, read.context);
    assert_string_equal(get_text(context, "text"), "not UTF-8: \xff");
    json_decref(context);
    store_close(store);
}

static void a_shared_context_outlives_one_user_and_ids_are_never_reused(void **state)
{
    struct store *store = store_open(*state, NULL);
    struct batch_record first = add_batch(store, 1), second = add_batch(store, 1);
    assert_int_equal(first.context, second.context);
    store_remove_batch(store, &second);
    json_t *context = store_read_context(store, first.context);
    assert_non_null(context);
    json_decref(context);
    store_remove_batch(store, &first);
    assert_null(store_read_context(store, first.context));
    assert_int_equal(add_batch(store, 1).id, second.id + 1);
    assert_int_equal(store_commit(store, NULL), 0);
    store_close(store);
}

static void rows_exist_only_for_jobs_that_differ(void **state)
{
    struct store *store = store_open(*state, NULL);
    int64_t id = add_batch(store, 1000000).id, counts[JOB_STATE_COUNT] = {0};
    store_write_job(store, &(struct job_record){{id, 1}, JOB_DONE});
    store_write_job(store, &(struct job_record){{id, 2}, JOB_FAILED, REASON_LOST});
    store_write_job(store, &(struct job_record){{id, 500}, JOB_HELD});
    assert_int_equal(store_count_jobs(store, id, counts), 500);
    assert_int_equal(counts[JOB_FAILED], 1);
    assert_int_equal(store_next_rowless(store, (struct job_id){id, 1}), 3);
    assert_int_equal(store_next_job(store, (struct job_id){id, 0}, 1 << JOB_HELD), 500);
    assert_int_equal(store_next_job(store, (struct job_id){id, 501}, ~0U), -1);
    store_close(store);
}

static void a_newer_store_is_refused_untouched(void **state)
{
    char *path = xasprintf("%s/store.db", (char *)*state);
    struct buffer before = {0}, after = {0};
    struct error err;
    sqlite3 *db;
    store_close(store_open(*state, NULL));
    sqlite3_open(path, &db);
    assert_int_equal(sqlite3_exec(db, "PRAGMA user_version = 99", NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(db);
    read_file(path, GIB, &before, NULL);
    assert_null(store_open(*state, &err));
    assert_contains(err.text, "format 99");
    read_file(path, GIB, &after, NULL);
    assert_int_equal(before.length, after.length);
    assert_memory_equal(before.data, after.data, before.length);
    buffer_free(&before);
    buffer_free(&after);
    free(path);
}

static void a_damaged_store_is_set_aside(void **state)
{
    static const char rubbish[] = "these bytes are no database, and must not be overwritten by one";
    scratch_write(state, "store.db", rubbish);
    struct error err;
    assert_null(store_open(*state, &err));
    char *aside = strstr(err.text, *state), kept[sizeof rubbish + 1];
    assert_non_null(aside);
    aside[strcspn(aside, ";")] = '\0';
    assert_int_equal(read_short_file(aside, kept, sizeof kept), 0);
    assert_string_equal(kept, rubbish);
    struct store *store = store_open(*state, NULL);
    assert_non_null(store);
    store_close(store);
}

static void history_joins_every_hosts_file_and_skips_a_torn_line(void **state)
{
    json_t *entry = json_object();
    int64_t sum = 0;
    scratch_write(state, "history/0000000000000007/one.jsonl", "{\"n\": 1}\n{\"n\": 1000");
    put_int(entry, "n", 10);
    history_append(*state, 7, "one", entry);
    history_append(*state, 7, "two", entry);
    history_append(*state, 8, "two", entry);
    struct history_reader *history = history_open(*state, 7, SIZE_MAX);
    for (const json_t *next; (next = history_next(history));)
        sum += get_int(next, "n");
    history_close(history);
    assert_int_equal(sum, 21);
    json_decref(entry);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(only_what_was_committed_survives),
        scratch_test(a_shared_context_outlives_one_user_and_ids_are_never_reused),
        scratch_test(rows_exist_only_for_jobs_that_differ),
        scratch_test(a_newer_store_is_refused_untouched),
        scratch_test(a_damaged_store_is_set_aside),
        scratch_test(history_joins_every_hosts_file_and_skips_a_torn_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
