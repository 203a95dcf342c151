/* The store's tables, as the steps that lead to them from each earlier format. */
#include <string.h>

#include "model/request.h"
#include "store/sql.h"

/* Step N takes a store from version N to N + 1. Released steps never change. */
static const char *const *const migrations[STORE_VERSION] = {
    (const char *const[]){
        "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID",
        "INSERT INTO settings VALUES ('identity', '{\"tag\":\"' || lower(hex(randomblob(4))) || "
        "'\"}')",
        "CREATE TABLE contexts (id INTEGER PRIMARY KEY, users INTEGER NOT NULL, body TEXT NOT "
        "NULL)",
        "CREATE TABLE batches (id INTEGER PRIMARY KEY AUTOINCREMENT, lone INTEGER NOT NULL,"
        " size INTEGER NOT NULL, rest TEXT NOT NULL, rest_reason TEXT, ready INTEGER NOT NULL,"
        " submitted REAL NOT NULL,"
        " finished REAL NOT NULL, context INTEGER NOT NULL, nonce INTEGER NOT NULL,"
        " spec TEXT NOT NULL, trials TEXT NOT NULL)",
        "CREATE TABLE jobs (batch INTEGER NOT NULL, number INTEGER NOT NULL, state TEXT NOT NULL,"
        " reason TEXT, retries INTEGER NOT NULL, restarts INTEGER NOT NULL,"
        " floor INTEGER NOT NULL, attempts TEXT, PRIMARY KEY (batch, number)) WITHOUT ROWID",
        "PRAGMA user_version = 1",
        NULL,
    },
    (const char *const[]){
        "CREATE TABLE trial_values (batch INTEGER NOT NULL, key INTEGER NOT NULL,"
        " body TEXT NOT NULL, PRIMARY KEY (batch, key)) WITHOUT ROWID",
        "PRAGMA user_version = 2",
        NULL,
    },
    (const char *const[]){
        "ALTER TABLE jobs ADD COLUMN revision INTEGER NOT NULL DEFAULT 0",
        "ALTER TABLE batches ADD COLUMN rest_revision INTEGER NOT NULL DEFAULT 0",
        "CREATE TABLE revisions (batch INTEGER PRIMARY KEY, body TEXT NOT NULL)",
        ("CREATE TABLE hooks (batch INTEGER PRIMARY KEY, context INTEGER NOT NULL,"
         " runs INTEGER NOT NULL, armed INTEGER NOT NULL)"),
        "CREATE TABLE names (batch INTEGER PRIMARY KEY, name TEXT NOT NULL)",
        "CREATE INDEX names_by_name ON names (name)",
        "INSERT INTO names SELECT id, name_in(spec) FROM batches WHERE name_in(spec) NOT NULL",
        "PRAGMA user_version = 3",
        NULL,
    },
};

/* SQLite's own JSON functions would spoil a name that is not valid UTF-8. */
static void name_in(sqlite3_context *call, int count, sqlite3_value **arguments)
{
    (void)count;
    const char *text = (const char *)sqlite3_value_text(arguments[0]);
    json_t *spec = text && strstr(text, "name=") ? json_read(text, strlen(text), NULL) : NULL;
    if (!get(spec, "head"))
        sqlite3_result_text(call, options_value(get(spec, "options"), "name"), -1,
                            SQLITE_TRANSIENT);
    json_decref(spec);
}

void schema_migrate(struct store *store, int64_t version)
{
    sqlite3_create_function(store->db, "name_in", 1, SQLITE_UTF8, NULL, name_in, NULL, NULL);
    for (; version < STORE_VERSION; version++)
        for (const char *const *step = migrations[version]; *step; step++)
            sql_write(store, sql_query(store, *step, ""));
}
