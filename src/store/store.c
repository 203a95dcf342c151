/* Opens the store, commits its transactions, and keeps room on the disk for the next ones. */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/text.h"
#include "model/home.h"
#include "store/sql.h"

/* A daemon whose runtime folder was deleted holds the store a little longer than its lock. */
enum { BUSY_MILLISECONDS = 2000 };

/* SQLite's own default. */
enum { CHECKPOINT_FRAMES = 1000 };

/* A frame of the log is a page and a header. */
#define FRAME_SIZE (4 * KIB + 24)

/* The reserve is this much more than the store's size, as `rm` may rewrite every page. */
#define LEAST_RESERVE (512 * KIB)
#define MOST_RESERVE (16 * MIB)

/* SQLite cuts the log back to this size. */
#define MOST_LOG_KEPT (24 * MIB)

char *store_path(const char *folder)
{
    return xasprintf("%s/store.db", folder);
}

/*
 * The reserve is the unused end of the write-ahead log. A commit can use those blocks when the disk
 * has no other, and no job can take them first. SQLite ignores zeros in a log.
 */
static uint64_t reserve_size(const char *path)
{
    struct stat info;
    return stat(path, &info) < 0 ? 0 : MIN(LEAST_RESERVE + info.st_size, MOST_RESERVE);
}

static bool extend_log(const char *path, int flags, uint64_t size)
{
    char *log = xasprintf("%s-wal", path);
    int fd = open(log, O_RDWR | O_CLOEXEC | flags, 0600);
    bool extended = fd >= 0 && posix_fallocate(fd, 0, size) == 0;
    close_fd(&fd);
    free(log);
    return extended;
}

/* A checkpoint that fails loses nothing, because the log keeps the pages. */
static void checkpoint(struct store *store)
{
    sqlite3_wal_checkpoint(store->db, NULL);
    store->reserve = reserve_size(store->path);
}

static int on_commit(void *data, sqlite3 *db, const char *name, int frames)
{
    (void)db, (void)name;
    struct store *store = data;
    uint64_t needed = frames * FRAME_SIZE + store->reserve;
    if (needed > store->log_size && extend_log(store->path, 0, needed + LEAST_RESERVE / 2))
        store->log_size = MIN(needed + LEAST_RESERVE / 2, MOST_LOG_KEPT);
    /* After a checkpoint the log begins again, which spares a reserve that cannot be renewed. */
    if (frames >= CHECKPOINT_FRAMES || needed > store->log_size)
        checkpoint(store);
    return SQLITE_OK;
}

void store_leave_reserve(const char *folder)
{
    char *path = store_path(folder);
    uint64_t size = reserve_size(path);
    if (size)
        extend_log(path, O_CREAT | O_EXCL, size);
    free(path);
}

static void run(struct store *store, const char *sql)
{
    sql_integer(store, sql_query(store, sql, ""), 0);
}

static int prepare_schema(struct store *store, struct error *err)
{
    sqlite3_busy_timeout(store->db, BUSY_MILLISECONDS);
    /* With the lock held throughout, WAL needs no shared memory, and so works on NFS. */
    run(store, "PRAGMA locking_mode = EXCLUSIVE");
    int64_t version = sql_integer(store, sql_query(store, "PRAGMA user_version", ""), 0);
    if (version > STORE_VERSION || version < 0) {
        sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
        return fail(err, "the store %s has format %d, and this berth reads up to %d; upgrade berth",
                    store->path, (int)version, STORE_VERSION);
    }
    if (version == 0)
        run(store, "PRAGMA auto_vacuum = INCREMENTAL");
    run(store, "PRAGMA journal_mode = WAL");
    run(store, "PRAGMA synchronous = NORMAL");
    run(store, "PRAGMA journal_size_limit = 25165824");
    _Static_assert(MOST_LOG_KEPT == 25165824, "the statement above must give this size");
    store->reserve = reserve_size(store->path);
    sqlite3_wal_hook(store->db, on_commit, store);
    schema_migrate(store, version);
    json_t *identity = store_setting(store, "identity");
    copy_text(store->tag, sizeof store->tag, get_text(identity, "tag"));
    json_decref(identity);
    return store_commit(store, err);
}

/* Whether the failure lies with the disk or the folder, and not with what the store holds. */
static bool is_outage(int failure)
{
    return failure == SQLITE_FULL || failure == SQLITE_IOERR || failure == SQLITE_CANTOPEN ||
           failure == SQLITE_READONLY || failure == SQLITE_PERM || failure == SQLITE_NOMEM;
}

struct store *store_open(const char *folder, struct error *err)
{
    struct store *store = xcalloc(1, sizeof *store);
    store->path = store_path(folder);
    bool outage = true;

    /* SQLite would create the file readable by everyone. */
    struct stat info;
    int fd = create_file(store->path, O_RDWR, err);
    if (fd < 0) {
        fail(err, "%s; mend that, or set BERTH_HOME to another folder", err->text);
        goto out;
    }
    store->inode = fstat(fd, &info) == 0 ? info.st_ino : 0;
    close(fd);
    if (sqlite3_open_v2(store->path, &store->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL))
        fail(err, "cannot open the store %s: %s", store->path, sqlite3_errmsg(store->db));
    else if (prepare_schema(store, err) == 0)
        return store;
    else
        outage = is_outage(store->failure);
out:
    store_close(store);
    errno = outage ? EAGAIN : EINVAL;
    return NULL;
}

/* A damaged store is renamed without a checkpoint, so that it can still be examined. */
static void set_aside(struct store *store)
{
    char *aside = xasprintf("%s" STORE_DAMAGED_SUFFIX "%.3f", store->path, clock_wall());
    char *log = xasprintf("%s-wal", store->path), *log_aside = xasprintf("%s-wal", aside);
    sqlite3_db_config(store->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    rename(log, log_aside);
    if (rename(store->path, aside) < 0)
        fail_errno(&store->problem, "the store %s is damaged, and cannot be set aside",
                   store->path);
    else
        fail(&store->problem,
             "the store was damaged, and has been set aside as %s; the next command "
             "begins a new one, and logs and job folders remain",
             aside);
    store->failure = SQLITE_ERROR;
    free(aside);
    free(log);
    free(log_aside);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    for (size_t i = 0; i < store->prepared_count; i++)
        sqlite3_finalize(store->prepared[i]);

    sqlite3_close(store->db);
    map_free(&store->statements);
    free(store->prepared);
    free(store->path);
    free(store);
}

int store_commit(struct store *store, struct error *err)
{
    if (store->writing && !store->failure) {
        run(store, "COMMIT");
        store->writing = false;
        store->unsynced = true;
    }
    if (store->failure == SQLITE_CORRUPT || store->failure == SQLITE_NOTADB)
        set_aside(store);
    if (!store->failure)
        return 0;
    errno = is_outage(store->failure) ? EAGAIN : EINVAL;
    return fail(err, "%s", store->problem.text);
}

void store_sync(struct store *store)
{
    if (store->writing)
        return;
    checkpoint(store);
    store->unsynced = false;
}

bool store_needs_sync(const struct store *store)
{
    return store->unsynced;
}

bool store_exists(const struct store *store)
{
    struct stat info;
    return stat(store->path, &info) == 0 ? info.st_ino == store->inode : errno != ENOENT;
}

const char *store_tag(const struct store *store)
{
    return store->tag;
}

json_t *store_setting(struct store *store, const char *name)
{
    return sql_json(store,
                    sql_query(store, "SELECT value FROM settings WHERE name = ?", "s", name));
}

void store_set(struct store *store, const char *name, const json_t *value)
{
    sql_write(store, sql_query(store, "REPLACE INTO settings VALUES (?, ?)", "sj", name, value));
}

void store_unset(struct store *store, const char *name)
{
    sql_write(store, sql_query(store, "DELETE FROM settings WHERE name = ?", "s", name));
}

json_t *store_settings_under(struct store *store, const char *prefix)
{
    json_t *values = json_array();
    sqlite3_stmt *query =
        sql_query(store, "SELECT value FROM settings WHERE instr(name, ?) = 1", "s", prefix);
    while (sql_row(store, query))
        json_array_append_new(values, column_json(store, query, 0));
    return values;
}
