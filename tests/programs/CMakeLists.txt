# Stand-ins for users' programs. They have no rpath: the loader finds the driver, as it does for them.
set(CMAKE_SKIP_BUILD_RPATH ON)

add_library(test_gpu STATIC gpu.c)
target_link_libraries(test_gpu PUBLIC pthread ${CMAKE_DL_LIBS})

foreach(program trial puppet)
  add_executable(${program} ${program}.c)
  target_link_libraries(${program} PRIVATE test_gpu)
endforeach()

add_executable(ledger_tool ledger_tool.c)
target_link_libraries(ledger_tool PRIVATE test_gpu berth_ledger_plain)
