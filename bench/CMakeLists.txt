foreach(name decision auto_sweeps sharing trace)
  add_executable(bench_${name} ${name}.c)
  target_link_libraries(bench_${name} PRIVATE virtual_machine dep::jansson)
endforeach()
target_compile_definitions(bench_trace PRIVATE
                           TRACE="${BERTH_DATA}/traces/openb_pod_list_default.csv")
add_executable(bench_stamp stamp.c)
add_executable(bench_spawn spawn.c)
add_executable(bench_usage usage.c)

# bench/search.py calls the policy through ctypes, so this copy of it exports its functions.
get_target_property(search_sources berth_search SOURCES)
list(TRANSFORM search_sources PREPEND ${PROJECT_SOURCE_DIR}/src/search/)
add_library(bench_search MODULE ${search_sources})
set_target_properties(bench_search PROPERTIES C_VISIBILITY_PRESET default)
target_link_options(bench_search PRIVATE -Wl,-Bsymbolic)
target_link_libraries(bench_search PRIVATE berth_sweep)
