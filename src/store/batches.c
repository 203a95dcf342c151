#include "base/text.h"
#include "store/sql.h"

/* A client repeats a submission within moments, so only this many recent batches are searched. */
#define NONCE_WINDOW INT64_C(10000)

/* A context's id is its hash. If a different context has that id, it takes the next free one. */
static int64_t add_context(struct store *store, const json_t *context)
{
    char *body = json_to_text(context);
    int64_t id = hash_text(HASH_SEED, body) >> 2, same;
    while (
        (same = sql_integer(
             store, sql_query(store, "SELECT body = ? FROM contexts WHERE id = ?", "si", body, id),
             -1)) == 0)
        id++;
    if (same > 0)
        sql_write(store,
                  sql_query(store, "UPDATE contexts SET users = users + 1 WHERE id = ?", "i", id));
    else
        sql_write(store, sql_query(store, "INSERT INTO contexts VALUES (?, 1, ?)", "is", id, body));
    free(body);
    return id;
}

void store_add_batch(struct store *store, struct batch_record *batch, int64_t nonce,
                     json_t *const parts[PART_COUNT])
{
    batch->context = add_context(store, parts[PART_CONTEXT]);
    sql_write(store,
              sql_query(store,
                        "INSERT INTO batches VALUES (NULL, ?, ?, ?, NULL, ?, ?, 0, ?, ?, ?, ?)",
                        "iisidiijj", (int64_t)batch->lone, batch->size, job_state_name(batch->rest),
                        (int64_t)batch->ready, batch->submitted, batch->context, nonce,
                        parts[PART_SPEC], parts[PART_TRIALS]));
    batch->id = sqlite3_last_insert_rowid(store->db);
}

void store_update_batch(struct store *store, const struct batch_record *batch)
{
    sql_write(
        store,
        sql_query(
            store,
            "UPDATE batches SET rest = ?, rest_reason = ?, finished = ?, ready = ? WHERE id = ?",
            "ssdii", job_state_name(batch->rest), job_reason_name(batch->rest_reason),
            batch->finished, (int64_t)batch->ready, batch->id));
}

void store_truncate_batch(struct store *store, const struct batch_record *batch)
{
    sql_write(store, sql_query(store, "UPDATE batches SET size = ? WHERE id = ?", "ii", batch->size,
                               batch->id));
    sql_write(store, sql_query(store, "DELETE FROM jobs WHERE batch = ? AND number > ?", "ii",
                               batch->id, batch->size));
}

void store_remove_batch(struct store *store, const struct batch_record *batch)
{
    sql_write(store, sql_query(store, "DELETE FROM trial_values WHERE batch = ?", "i", batch->id));
    sql_write(store, sql_query(store, "DELETE FROM jobs WHERE batch = ?", "i", batch->id));
    sql_write(store, sql_query(store, "DELETE FROM batches WHERE id = ?", "i", batch->id));
    sql_write(store, sql_query(store, "UPDATE contexts SET users = users - 1 WHERE id = ?", "i",
                               batch->context));
    sql_write(store, sql_query(store, "DELETE FROM contexts WHERE id = ? AND users = 0", "i",
                               batch->context));
    sql_write(store, sql_query(store, "PRAGMA incremental_vacuum", ""));
}

bool store_read_batch(struct store *store, int64_t id, struct batch_record *batch)
{
    sqlite3_stmt *query =
        sql_query(store,
                  "SELECT lone, size, rest, rest_reason, submitted, finished, context, ready"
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
    };
    sql_done(query);
    return true;
}

json_t *store_read_part(struct store *store, const struct batch_record *batch, enum batch_part part)
{
    static const char *const queries[PART_COUNT] = {
        [PART_SPEC] = "SELECT spec FROM batches WHERE id = ?",
        [PART_TRIALS] = "SELECT trials FROM batches WHERE id = ?",
        [PART_CONTEXT] = "SELECT body FROM contexts WHERE id = ?",
    };
    int64_t id = part == PART_CONTEXT ? batch->context : batch->id;
    return sql_json(store, sql_query(store, queries[part], "i", id));
}

void store_read_spec(struct store *store, const struct batch_record *batch, struct batch_spec *spec)
{
    struct error err;
    json_t *json = store_read_part(store, batch, PART_SPEC);
    *spec = (struct batch_spec){0};
    if (json && record_decode(batch_spec_fields, json, spec, &err) < 0)
        store_reject(store, (struct job_id){batch->id}, &err);
    json_decref(json);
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
