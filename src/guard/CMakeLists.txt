add_library(berth_guard SHARED caches.c charge.c contexts.c dlsym.c driver.c environment.c gpu.c
            graphs.c memory.c pools.c records.c reports.c virtual.c visible.c)
target_link_libraries(berth_guard PRIVATE berth_ledger_plain pthread ${CMAKE_DL_LIBS})

# A sanitizer calls dlsym() while it starts, before instrumented code can run.
set_source_files_properties(dlsym.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)

# -Bsymbolic: the wrapper that a lookup is handed is the guard's, whatever else has that name.
target_link_options(berth_guard PRIVATE -Wl,-Bsymbolic -Wl,-z,defs -Wl,-z,nodelete)
set_target_properties(berth_guard PROPERTIES OUTPUT_NAME berth-guard
                      LIBRARY_OUTPUT_DIRECTORY ${BERTH_PRIVATE_OUTPUT})
install(TARGETS berth_guard DESTINATION ${BERTH_PRIVATE_DIR})
