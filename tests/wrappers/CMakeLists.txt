# Drivers that differ from the simulator's, each in a folder whose files replace those in
# lib/berth/sim. A wrapper defines a few functions, and takes the rest from a copy of the simulator.
set(folder ${CMAKE_CURRENT_BINARY_DIR})

function(berth_wrapper target name file wrapped)
  berth_sim_library(${target}_inner inner-${file} ${folder}/${name} $<TARGET_OBJECTS:${wrapped}>
                    $<TARGET_OBJECTS:berth_sim_state>)
  berth_sim_library(${target} ${file} ${folder}/${name} ${ARGN})
  target_link_libraries(${target} PRIVATE -Wl,--no-as-needed ${target}_inner)
  set_target_properties(${target} PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
endfunction()

berth_wrapper(broken_cuda broken libcuda.so.1 berth_sim_cuda broken_cuda.c fault.c)
berth_wrapper(broken_nvml broken libnvidia-ml.so.1 berth_sim_nvml broken_nvml.c fault.c)
berth_wrapper(checkpoint_cuda checkpoint libcuda.so.1 berth_sim_cuda checkpoint_cuda.c)

berth_sim_library(old_cuda libcuda.so.1 ${folder}/old $<TARGET_OBJECTS:berth_sim_cuda>
                  $<TARGET_OBJECTS:berth_sim_state>)
target_link_options(old_cuda PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/old_cuda.map)

add_library(bypass MODULE bypass.c fault.c)
target_link_libraries(bypass PRIVATE ${CMAKE_DL_LIBS})

add_library(failing_writes MODULE failing_writes.c)
target_compile_options(failing_writes PRIVATE -U_FORTIFY_SOURCE)
