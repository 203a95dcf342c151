add_library(berth_sim_state OBJECT gpu_time.c scan.c settings.c sim_state.c spec.c)

# -Bsymbolic keeps a driver's calls to itself away from the guard, as in the real ones.
function(berth_sim_library target file folder)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${file} PREFIX "" SUFFIX ""
                        LIBRARY_OUTPUT_DIRECTORY ${folder})
  target_link_options(${target} PRIVATE -Wl,-Bsymbolic -Wl,-z,nodelete -Wl,-z,defs)
  target_link_libraries(${target} PRIVATE pthread ${CMAKE_DL_LIBS})
endfunction()

set(folder ${BERTH_PRIVATE_OUTPUT}/sim)
set(nvml nvml_core.c nvml_device.c nvml_events.c nvml_topology.c nvml_usage.c
         $<TARGET_OBJECTS:berth_sim_state>)
berth_sim_library(berth_sim_nvml libnvidia-ml.so.1 ${folder} ${nvml})
berth_sim_library(berth_sim_cuda libcuda.so.1 ${folder}
                  cuda_array.c cuda_block.c cuda_context.c cuda_copy.c cuda_device.c cuda_graph.c
                  cuda_host.c cuda_lookup.c cuda_memory.c cuda_pool.c cuda_stream.c
                  cuda_unsupported.c cuda_virtual.c cuda_visible.c cuda_work.c work_queue.c
                  $<TARGET_OBJECTS:berth_sim_state>)
berth_sim_library(berth_sim_cuda_alias libcuda.so ${folder} cuda_alias.c)
target_link_libraries(berth_sim_cuda_alias PRIVATE -Wl,--no-as-needed berth_sim_cuda)
set_target_properties(berth_sim_cuda_alias PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH $ORIGIN)
install(TARGETS berth_sim_nvml berth_sim_cuda berth_sim_cuda_alias
        DESTINATION ${BERTH_PRIVATE_DIR}/sim)

# Callers detect driver 535.54 by its exports, so it needs its own library and not a setting.
if(BERTH_TESTS)
  berth_sim_library(berth_sim_nvml_535 libnvidia-ml.so.1 ${CMAKE_BINARY_DIR}/tests/nvml-535 ${nvml})
  target_compile_definitions(berth_sim_nvml_535 PRIVATE WIDE_PROCESS_ITEMS)
endif()
