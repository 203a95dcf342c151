/* The launch contexts, of which batches and hooks share one copy each. */
#include "base/alloc.h"
#include "base/text.h"
#include "store/sql.h"

/* A context's id is its hash. If a different context has that id, it takes the next free one. */
int64_t context_acquire(struct store *store, const json_t *context)
{
    /* A request may give anything, but what is not an object would be read back as damage. */
    char *body = json_is_object(context) ? json_to_text(context) : xstrdup("{}");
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

void context_release(struct store *store, int64_t id)
{
    sql_write(store,
              sql_query(store, "UPDATE contexts SET users = users - 1 WHERE id = ?", "i", id));
    sql_write(store, sql_query(store, "DELETE FROM contexts WHERE id = ? AND users = 0", "i", id));
}

json_t *store_read_context(struct store *store, int64_t context)
{
    return sql_json(store,
                    sql_query(store, "SELECT body FROM contexts WHERE id = ?", "i", context));
}
