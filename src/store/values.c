/* The values that a batch's description does not give, such as those that a search has chosen. */
#include "store/sql.h"

void store_write_values(struct store *store, int64_t batch, int64_t key, const json_t *values)
{
    sql_write(store, values
                         ? sql_query(store, "REPLACE INTO trial_values VALUES (?, ?, ?)", "iij",
                                     batch, key, values)
                         : sql_query(store, "DELETE FROM trial_values WHERE batch = ? AND key = ?",
                                     "ii", batch, key));
}

json_t *store_read_values(struct store *store, int64_t batch, int64_t key)
{
    return sql_json(store,
                    sql_query(store, "SELECT body FROM trial_values WHERE batch = ? AND key = ?",
                              "ii", batch, key));
}

int64_t store_last_values(struct store *store, int64_t batch)
{
    return sql_integer(store,
                       sql_query(store,
                                 "SELECT key FROM trial_values WHERE batch = ? AND key >= 0"
                                 " ORDER BY key DESC",
                                 "i", batch),
                       -1);
}
