berth_part(store batches.c contexts.c hooks.c history.c jobs.c schema.c speeds.c sql.c store.c
           values.c USES model)
target_link_libraries(berth_store PUBLIC dep::sqlite3_static pthread)
