#include <inttypes.h>

#include "base/alloc.h"
#include "store/sql.h"

/* A client repeats a submission within moments, so only this many recent batches are searched. */
#define NONCE_WINDOW INT64_C(10000)

/* A removed batch that may still have rows has a setting: {"id"}, named by this and the id. */
#define PURGE_PREFIX "purge/"
#define PURGED_AT_ONCE INT64_C(100)

void store_add_batch(struct store *store, struct batch_record *batch, int64_t nonce,
                     json_t *const parts[PART_COUNT])
{
    batch->context = context_acquire(store, parts[PART_CONTEXT]);
    sql_write(store,
              sql_query(store,
                        "INSERT INTO batches VALUES (NULL, ?, ?, ?, NULL, ?, ?, 0, ?, ?, ?, ?, 0)",
                        "iisidiijj", (int64_t)batch->lone, batch->size, job_state_name(batch->rest),
                        (int64_t)batch->ready, batch->submitted, batch->context, nonce,
                        parts[PART_SPEC], parts[PART_TRIALS]));
    batch->id = sqlite3_last_insert_rowid(store->db);
}

void store_update_batch(struct store *store, const struct batch_record *batch)
{
    sql_write(
        store,
        sql_query(store,
                  "UPDATE batches SET rest = ?, rest_reason = ?, rest_revision = ?, finished = ?,"
                  " ready = ? WHERE id = ?",
                  "ssidii", job_state_name(batch->rest), job_reason_name(batch->rest_reason),
                  (int64_t)batch->rest_revision, batch->finished, (int64_t)batch->ready,
                  batch->id));
}

void store_resize_batch(struct store *store, const struct batch_record *batch)
{
    sql_write(store, sql_query(store, "UPDATE batches SET size = ? WHERE id = ?", "ii", batch->size,
                               batch->id));
    sql_write(store, sql_query(store, "DELETE FROM jobs WHERE batch = ? AND number > ?", "ii",
                               batch->id, batch->size));
}

/* Returns whether the batch may have more rows. */
static bool purge_some(struct store *store, int64_t batch)
{
    static const char *const deletions[] = {
        "DELETE FROM trial_values WHERE batch = ?1 AND key IN"
        " (SELECT key FROM trial_values WHERE batch = ?1 LIMIT ?2)",
        "DELETE FROM jobs WHERE batch = ?1 AND number IN"
        " (SELECT number FROM jobs WHERE batch = ?1 LIMIT ?2)",
    };
    bool more = false;
    for (size_t i = 0; i < LENGTH(deletions); i++) {
        sql_write(store, sql_query(store, deletions[i], "ii", batch, PURGED_AT_ONCE));
        more |= sqlite3_changes(store->db) == PURGED_AT_ONCE;
    }
    sql_write(store, sql_query(store, "PRAGMA incremental_vacuum", ""));
    return more;
}

static void set_purge_due(struct store *store, int64_t batch, bool due)
{
    char *name = xasprintf(PURGE_PREFIX "%" PRId64, batch);
    json_t *setting = json_pack("{sI}", "id", (json_int_t)batch);
    if (due)
        store_set(store, name, setting);
    else
        store_unset(store, name);
    json_decref(setting);
    free(name);
}

void store_remove_batch(struct store *store, const struct batch_record *batch)
{
    static const char *const deletions[] = {
        "DELETE FROM revisions WHERE batch = ?",
        "DELETE FROM names WHERE batch = ?",
        "DELETE FROM hooks WHERE batch = ?",
        "DELETE FROM batches WHERE id = ?",
    };
    struct hook_record hook;
    if (store_read_hook(store, batch->id, &hook))
        context_release(store, hook.context);
    for (size_t i = 0; i < LENGTH(deletions); i++)
        sql_write(store, sql_query(store, deletions[i], "i", batch->id));
    context_release(store, batch->context);
    if (purge_some(store, batch->id))
        set_purge_due(store, batch->id, true);
}

bool store_purge(struct store *store)
{
    json_t *setting = sql_json(
        store,
        sql_query(store, "SELECT value FROM settings WHERE name GLOB '" PURGE_PREFIX "*'", ""));
    int64_t batch = get_int(setting, "id");
    json_decref(setting);
    if (!batch || store->failure)
        return false;
    if (!purge_some(store, batch))
        set_purge_due(store, batch, false);
    return true;
}

bool store_read_batch(struct store *store, int64_t id, struct batch_record *batch)
{
    sqlite3_stmt *query =
        sql_query(store,
                  "SELECT lone, size, rest, rest_reason, submitted, finished, context, ready,"
                  " rest_revision, id IN (SELECT batch FROM revisions)"
                  " FROM batches WHERE id = ?",
                  "i", id);
    if (!sql_row(store, query))
        return false;
    *batch = (struct batch_record){
        .id = id,
        .lone = sqlite3_column_int(query, 0),
        .size = sqlite3_column_int64(query, 1),
        .rest = column_enum(store, query, 2, (struct job_id){id}, &job_state_names, JOB_FAILED),
        .rest_reason =
            column_enum(store, query, 3, (struct job_id){id}, &job_reason_names, REASON_LOST),
        .submitted = sqlite3_column_double(query, 4),
        .finished = sqlite3_column_double(query, 5),
        .context = sqlite3_column_int64(query, 6),
        .ready = sqlite3_column_int(query, 7),
        .rest_revision = sqlite3_column_int(query, 8),
        .revised = sqlite3_column_int(query, 9),
    };
    sql_done(query);
    return true;
}

char *store_read_trials(struct store *store, int64_t batch)
{
    return sql_text(store, sql_query(store, "SELECT trials FROM batches WHERE id = ?", "i", batch));
}

void store_decode(struct store *store, int64_t batch, const struct field *fields,
                  const json_t *json, void *record)
{
    struct error err;
    if (record_decode(fields, json, record, &err) < 0)
        store_reject(store, (struct job_id){batch}, &err);
}

void store_read_spec(struct store *store, const struct batch_record *batch, struct batch_spec *spec)
{
    json_t *json =
        sql_json(store, sql_query(store, "SELECT spec FROM batches WHERE id = ?", "i", batch->id));
    *spec = (struct batch_spec){0};
    if (json)
        store_decode(store, batch->id, batch_spec_fields, json, spec);
    json_decref(json);
}

void store_write_revisions(struct store *store, int64_t batch, const json_t *revisions)
{
    sql_write(store,
              sql_query(store, "REPLACE INTO revisions VALUES (?, ?)", "ij", batch, revisions));
}

json_t *store_read_revisions(struct store *store, int64_t batch)
{
    return sql_json(store,
                    sql_query(store, "SELECT body FROM revisions WHERE batch = ?", "i", batch));
}

void store_write_name(struct store *store, int64_t batch, const char *name)
{
    sql_write(store, name ? sql_query(store, "REPLACE INTO names VALUES (?, ?)", "is", batch, name)
                          : sql_query(store, "DELETE FROM names WHERE batch = ?", "i", batch));
}

char *store_read_name(struct store *store, int64_t batch)
{
    return sql_text(store, sql_query(store, "SELECT name FROM names WHERE batch = ?", "i", batch));
}

int64_t store_find_name(struct store *store, const char *name)
{
    return sql_integer(
        store,
        name ? sql_query(store, "SELECT max(batch) FROM names WHERE name = ?", "s", name)
             : sql_query(store,
                         "SELECT id FROM batches"
                         " WHERE json_extract(spec, '$.head') IS NULL ORDER BY id DESC",
                         ""),
        0);
}

int64_t store_find_nonce(struct store *store, int64_t nonce)
{
    return sql_integer(store,
                       sql_query(store,
                                 "SELECT id FROM batches WHERE nonce = ?"
                                 " AND id > (SELECT max(id) FROM batches) - ?",
                                 "ii", nonce, NONCE_WINDOW),
                       0);
}

int64_t store_next_batch(struct store *store, int64_t after, double since)
{
    return sql_integer(store,
                       sql_query(store,
                                 "SELECT id FROM batches WHERE id > ?"
                                 " AND (finished = 0 OR finished > ?) ORDER BY id",
                                 "id", after, since),
                       0);
}

/* A few batches too many do no harm, so the spec is searched as text, which is far quicker. */
int64_t store_next_live_batch(struct store *store, int64_t after)
{
    return sql_integer(store,
                       sql_query(store,
                                 "SELECT id FROM batches WHERE id > ? AND finished = 0 AND"
                                 " (spec GLOB '*run\"*' OR spec GLOB '*cluster\"*' OR EXISTS"
                                 " (SELECT 1 FROM jobs WHERE batch = id AND state = 'running'))"
                                 " ORDER BY id",
                                 "i", after),
                       0);
}
