#include "store/sql.h"

#include <stdarg.h>
#include <string.h>

#include "base/alloc.h"

static void note_failure(struct store *store, int code, const char *cause)
{
    if (store->failure)
        return;
    store->failure = code;
    const char *cure = code == SQLITE_FULL || code == SQLITE_IOERR ? "check that its disk has room"
                       : code == SQLITE_BUSY ? "another daemon has it open; stop that one, or set "
                                               "BERTH_HOME to another folder"
                       : code == SQLITE_MISMATCH
                           ? "it is unchanged, so upgrade berth if a newer one wrote it; otherwise "
                             "try 'berth rm' on that job, or set BERTH_HOME to another folder"
                           : "check the folder, or set BERTH_HOME to another";
    fail(&store->problem, "cannot use the store %s (%s); %s", store->path, cause, cure);
}

static sqlite3_stmt *prepare(struct store *store, const char *sql)
{
    sqlite3_stmt *query = map_get(&store->statements, (uintptr_t)sql);
    if (query)
        return query;
    int code = sqlite3_prepare_v3(store->db, sql, -1, SQLITE_PREPARE_PERSISTENT, &query, NULL);
    if (code != SQLITE_OK) {
        note_failure(store, code, sqlite3_errmsg(store->db));
        return NULL;
    }
    map_put(&store->statements, (uintptr_t)sql, query);
    APPEND(store->prepared, store->prepared_count) = query;
    return query;
}

sqlite3_stmt *sql_query(struct store *store, const char *sql, const char *types, ...)
{
    sqlite3_stmt *query = prepare(store, sql);
    va_list args;
    va_start(args, types);
    for (int n = 1; query && *types; n++, types++) {
        if (*types == 'i') {
            sqlite3_bind_int64(query, n, va_arg(args, int64_t));
        } else if (*types == 'd') {
            sqlite3_bind_double(query, n, va_arg(args, double));
        } else if (*types == 's') {
            sqlite3_bind_text(query, n, va_arg(args, const char *), -1, SQLITE_TRANSIENT);
        } else {
            const json_t *json = va_arg(args, const json_t *);
            sqlite3_bind_text(query, n, json ? json_to_text(json) : NULL, -1, free);
        }
    }
    va_end(args);
    return query;
}

bool sql_row(struct store *store, sqlite3_stmt *query)
{
    int code = query ? sqlite3_step(query) : SQLITE_DONE;
    if (code == SQLITE_ROW)
        return true;
    if (code != SQLITE_DONE)
        note_failure(store, code, sqlite3_errmsg(store->db));
    sql_done(query);
    return false;
}

void sql_done(sqlite3_stmt *query)
{
    if (!query)
        return;
    sqlite3_reset(query);
    sqlite3_clear_bindings(query);
}

int64_t sql_integer(struct store *store, sqlite3_stmt *query, int64_t otherwise)
{
    int64_t value = sql_row(store, query) ? sqlite3_column_int64(query, 0) : otherwise;
    sql_done(query);
    return value;
}

json_t *sql_json(struct store *store, sqlite3_stmt *query)
{
    json_t *value = sql_row(store, query) ? column_json(store, query, 0) : NULL;
    sql_done(query);
    return value;
}

void sql_write(struct store *store, sqlite3_stmt *statement)
{
    if (!store->writing)
        sql_row(store, sql_query(store, "BEGIN", ""));
    store->writing = true;
    /* After a failure SQLite may have rolled back, and a later write would stand alone. */
    while (!store->failure && sql_row(store, statement))
        continue;
    sql_done(statement);
}

static const char *column_text(sqlite3_stmt *query, int column)
{
    return (const char *)sqlite3_column_text(query, column);
}

char *sql_text(struct store *store, sqlite3_stmt *query)
{
    char *text = sql_row(store, query) ? xstrdup(column_text(query, 0)) : NULL;
    sql_done(query);
    return text;
}

void store_reject_json(struct store *store)
{
    note_failure(store, SQLITE_CORRUPT, "a record is not valid JSON");
}

json_t *column_json(struct store *store, sqlite3_stmt *query, int column)
{
    const char *text = column_text(query, column);
    json_t *value = text ? json_read(text, strlen(text), NULL) : NULL;
    if (text && !value)
        store_reject_json(store);
    return value;
}

void store_reject(struct store *store, struct job_id id, const struct error *cause)
{
    struct error err;
    fail(&err, "in job %s, %s", job_id_format(id).text, cause->text);
    note_failure(store, SQLITE_MISMATCH, err.text);
}

int column_enum(struct store *store, sqlite3_stmt *query, int column, struct job_id id,
                const struct enum_names *names, int otherwise)
{
    struct error err;
    const char *name = column_text(query, column);
    int value = !name && !names->names[0]
                    ? 0
                    : enum_parse(names, sqlite3_column_name(query, column), name, &err);
    if (value < 0)
        store_reject(store, id, &err);
    return value < 0 ? otherwise : value;
}
