#include "base/alloc.h"
#include "store/sql.h"

void store_write_job(struct store *store, const struct job_record *job)
{
    json_t *attempts = job->attempt_count ? json_array() : NULL;
    for (size_t i = 0; i < job->attempt_count; i++)
        json_array_append_new(attempts, record_encode(attempt_fields, &job->attempts[i], NULL));
    sql_write(store,
              sql_query(store, "REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", "iissiiiji",
                        job->id.batch, job->id.number, job_state_name(job->state),
                        job_reason_name(job->reason), (int64_t)job->retries, (int64_t)job->restarts,
                        (int64_t)job->min_gpu_mem, attempts, (int64_t)job->revision));
    json_decref(attempts);
}

static int decode_attempts(struct job_record *job, const json_t *attempts, struct error *err)
{
    for (size_t i = 0; i < json_array_size(attempts); i++) {
        struct attempt_record attempt = {0};
        if (record_decode(attempt_fields, json_array_get(attempts, i), &attempt, err) < 0)
            return -1;
        APPEND(job->attempts, job->attempt_count) = attempt;
    }
    const struct attempt_record *last = job_last_attempt(job);
    if (job->state == JOB_RUNNING && !(last && (last->live.keeper.name || last->machine)))
        return fail(err, "'live' is missing");
    return 0;
}

static enum job_state column_state(struct store *store, sqlite3_stmt *query, int column,
                                   struct job_id id)
{
    return column_enum(store, query, column, id, &job_state_names, JOB_FAILED);
}

bool store_read_job(struct store *store, struct job_id id, struct job_record *job)
{
    sqlite3_stmt *query =
        sql_query(store,
                  "SELECT state, reason, retries, restarts, floor, attempts, revision"
                  " FROM jobs WHERE batch = ? AND number = ?",
                  "ii", id.batch, id.number);
    if (!sql_row(store, query))
        return false;
    *job = (struct job_record){
        .id = id,
        .state = column_state(store, query, 0, id),
        .reason = column_enum(store, query, 1, id, &job_reason_names, REASON_LOST),
        .retries = sqlite3_column_int(query, 2),
        .restarts = sqlite3_column_int(query, 3),
        .min_gpu_mem = sqlite3_column_int64(query, 4),
        .revision = sqlite3_column_int(query, 6),
    };
    struct error err;
    json_t *attempts = column_json(store, query, 5);
    sql_done(query);
    if (decode_attempts(job, attempts, &err) < 0) {
        store_reject(store, id, &err);
        job->state = JOB_FAILED;
    }
    json_decref(attempts);
    return true;
}

static sqlite3_stmt *scan_rows(struct store *store, struct job_id from)
{
    return sql_query(
        store, "SELECT number, state FROM jobs WHERE batch = ? AND number >= ? ORDER BY number",
        "ii", from.batch, from.number);
}

int64_t store_count_jobs(struct store *store, int64_t batch, int64_t counts[JOB_STATE_COUNT])
{
    int64_t highest = -1;
    for (sqlite3_stmt *query = scan_rows(store, (struct job_id){batch, 0});
         sql_row(store, query);) {
        highest = sqlite3_column_int64(query, 0);
        counts[column_state(store, query, 1, (struct job_id){batch, highest})]++;
    }
    return highest;
}

void store_find_revisions(struct store *store, int64_t batch, bool *used, int count)
{
    sqlite3_stmt *query = sql_query(
        store, "SELECT DISTINCT revision FROM jobs WHERE batch = ? AND revision BETWEEN 0 AND ?",
        "ii", batch, (int64_t)count - 1);
    while (sql_row(store, query))
        used[sqlite3_column_int(query, 0)] = true;
}

int64_t store_next_job(struct store *store, struct job_id from, unsigned states)
{
    int64_t found = -1;
    sqlite3_stmt *query = scan_rows(store, from);
    while (found < 0 && sql_row(store, query)) {
        from.number = sqlite3_column_int64(query, 0);
        if (job_state_in(column_state(store, query, 1, from), states))
            found = from.number;
    }
    sql_done(query);
    return found;
}

int64_t store_next_rowless(struct store *store, struct job_id from)
{
    sqlite3_stmt *query = scan_rows(store, from);
    while (sql_row(store, query) && sqlite3_column_int64(query, 0) == from.number)
        from.number++;
    sql_done(query);
    return from.number;
}

int64_t store_last_started(struct store *store, int64_t batch)
{
    return sql_integer(store,
                       sql_query(store,
                                 "SELECT number FROM jobs WHERE batch = ? AND attempts IS NOT NULL"
                                 " ORDER BY number DESC",
                                 "i", batch),
                       0);
}
