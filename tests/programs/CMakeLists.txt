# Stand-ins for users' programs. They have no rpath: the loader finds the driver as usual.
set(CMAKE_SKIP_BUILD_RPATH ON)

add_library(test_gpu STATIC gpu.c)
target_link_libraries(test_gpu PUBLIC pthread ${CMAKE_DL_LIBS})

foreach(program burst churn ledger_tool linked puppet trial)
  add_executable(${program} ${program}.c)
  target_link_libraries(${program} PRIVATE test_gpu)
endforeach()
target_link_libraries(ledger_tool PRIVATE berth_ledger)
target_link_libraries(linked PRIVATE berth_sim_cuda)

add_library(interposer MODULE interposer.c)
target_link_libraries(interposer PRIVATE ${CMAKE_DL_LIBS})
berth_sim_library(odd_driver libcuda.so.1 ${CMAKE_BINARY_DIR}/tests/odd-driver odd_driver.c)

add_executable(guard_calls ${PROJECT_SOURCE_DIR}/bench/guard_calls.c)
target_include_directories(guard_calls PRIVATE .)
target_link_libraries(guard_calls PRIVATE test_gpu)
