#include "base/alloc.h"
#include "store/sql.h"

void store_write_job(struct store *store, const struct job_record *job)
{
    sql_write(store,
              sql_query(store, "REPLACE INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", "iissiiij",
                        job->id.batch, job->id.number, job_state_name(job->state),
                        job_reason_name(job->reason), (int64_t)job->retries, (int64_t)job->restarts,
                        (int64_t)job->floor, job->attempts));
}

bool store_read_job(struct store *store, struct job_id id, struct job_record *job)
{
    sqlite3_stmt *query = sql_query(store,
                                    "SELECT state, reason, retries, restarts, floor, attempts"
                                    " FROM jobs WHERE batch = ? AND number = ?",
                                    "ii", id.batch, id.number);
    if (!sql_row(store, query))
        return false;
    *job = (struct job_record){
        .id = id,
        .state = job_state_named(column_text(query, 0)),
        .reason = job_reason_named(column_text(query, 1)),
        .retries = sqlite3_column_int(query, 2),
        .restarts = sqlite3_column_int(query, 3),
        .floor = sqlite3_column_int64(query, 4),
        .attempts = column_json(store, query, 5),
    };
    sql_done(query);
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
        counts[job_state_named(column_text(query, 1))]++;
    }
    return highest;
}

int64_t store_next_job(struct store *store, struct job_id from, unsigned states)
{
    int64_t found = -1;
    sqlite3_stmt *query = scan_rows(store, from);
    while (found < 0 && sql_row(store, query))
        if (states >> job_state_named(column_text(query, 1)) & 1)
            found = sqlite3_column_int64(query, 0);
    sql_done(query);
    return found;
}

int64_t store_next_unwritten(struct store *store, struct job_id from)
{
    sqlite3_stmt *query = scan_rows(store, from);
    while (sql_row(store, query) && sqlite3_column_int64(query, 0) == from.number)
        from.number++;
    sql_done(query);
    return from.number;
}
