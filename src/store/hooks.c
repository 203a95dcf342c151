#include "store/sql.h"

void store_add_hook(struct store *store, int64_t batch, const json_t *context, bool armed)
{
    struct hook_record hook = {0};
    if (store_read_hook(store, batch, &hook))
        context_release(store, hook.context);
    hook.armed = armed;
    hook.context = context_acquire(store, context);
    store_update_hook(store, batch, &hook);
}

void store_update_hook(struct store *store, int64_t batch, const struct hook_record *hook)
{
    sql_write(store, sql_query(store, "REPLACE INTO hooks VALUES (?, ?, ?, ?)", "iiii", batch,
                               hook->context, (int64_t)hook->runs, (int64_t)hook->armed));
}

bool store_read_hook(struct store *store, int64_t batch, struct hook_record *hook)
{
    sqlite3_stmt *query =
        sql_query(store, "SELECT context, runs, armed FROM hooks WHERE batch = ?", "i", batch);
    if (!sql_row(store, query))
        return false;
    *hook = (struct hook_record){sqlite3_column_int64(query, 0), sqlite3_column_int(query, 1),
                                 sqlite3_column_int(query, 2)};
    sql_done(query);
    return true;
}
