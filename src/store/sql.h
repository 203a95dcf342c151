/* Within the store: prepared statements, with failures remembered for the next commit. */
#pragma once

#include <sqlite3.h>
#include <sys/types.h>

#include "base/map.h"
#include "store/store.h"

struct store {
    sqlite3 *db;
    char *path;
    ino_t inode;
    char tag[16];
    struct map statements; /* by the address of their text */
    sqlite3_stmt **prepared;
    size_t prepared_count;
    bool writing, unsynced;
    int failure; /* SQLite's code for the first */
    struct error problem;
};

/*
 * Prepares `sql`, which must be a literal, and binds an argument for each letter of `types`:
 * i for int64_t, d for double, s for a string, and j for a json_t. The last two may be NULL.
 */
sqlite3_stmt *sql_query(struct store *store, const char *sql, const char *types, ...);

/* Steps to the next row. A query that is left before its end needs sql_done(). */
bool sql_row(struct store *store, sqlite3_stmt *query);
void sql_done(sqlite3_stmt *query);

/* Run a query to its first row, and give the first column or else `otherwise`, or NULL. */
int64_t sql_integer(struct store *store, sqlite3_stmt *query, int64_t otherwise);
json_t *sql_json(struct store *store, sqlite3_stmt *query);

/* Runs a statement that changes the store, inside the open transaction. */
void sql_write(struct store *store, sqlite3_stmt *statement);

const char *column_text(sqlite3_stmt *query, int column);
json_t *column_json(struct store *store, sqlite3_stmt *query, int column);
