add_library(virtual_machine STATIC virtual.c virtual_gpu.c sweeps.c)
target_include_directories(virtual_machine PUBLIC . ..)
target_link_libraries(virtual_machine PUBLIC berth_sched)
berth_sanitize(virtual_machine)

foreach(name auto capacity durations forecast outcome place preempt progress properties sharing
        size_model)
  berth_unit_test(${name} virtual_machine)
endforeach()
