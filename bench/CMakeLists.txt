foreach(name decision auto_sweeps sharing trace)
  add_executable(bench_${name} ${name}.c)
  target_link_libraries(bench_${name} PRIVATE virtual_machine dep::jansson)
endforeach()
target_compile_definitions(bench_trace PRIVATE
                           TRACE="${BERTH_DATA}/traces/openb_pod_list_default.csv")
add_executable(bench_stamp stamp.c)
add_executable(bench_spawn spawn.c)
