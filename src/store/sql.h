/* Prepared statements, for use inside src/store. A failure is remembered for the next commit. */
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
    struct map statements; /* The key is the address of the SQL text. */
    sqlite3_stmt **prepared;
    size_t prepared_count;
    bool writing, unsynced;
    uint64_t log_size, reserve; /* What the log is known to have on disk, and should have spare. */
    int failure;                /* SQLite's code for the first failure, or 0. */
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

/* These return the first column of the first row. With no row, they give `otherwise` or NULL. */
int64_t sql_integer(struct store *store, sqlite3_stmt *query, int64_t otherwise);
char *sql_text(struct store *store, sqlite3_stmt *query);
json_t *sql_json(struct store *store, sqlite3_stmt *query);

/* Runs a statement that changes the store, inside the open transaction. */
void sql_write(struct store *store, sqlite3_stmt *statement);

json_t *column_json(struct store *store, sqlite3_stmt *query, int column);

/* Makes the next commit fail because a stored record cannot be read. The store stays as it is. */
void store_reject(struct store *store, struct job_id id, const struct error *cause);

/* Reads an enum's name. An unknown name rejects the record, and gives `otherwise` meanwhile. */
int column_enum(struct store *store, sqlite3_stmt *query, int column, struct job_id id,
                const struct enum_names *names, int otherwise);

/* Brings a store of this format up to date, inside the open transaction. */
void schema_migrate(struct store *store, int64_t version);

/* A context is stored for as long as it has been acquired more often than released. */
int64_t context_acquire(struct store *store, const json_t *context);
void context_release(struct store *store, int64_t id);
