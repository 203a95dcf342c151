berth_part(sweepfile distribution.c document.c machine.c node.c options.c parameters.c scalar.c
           strategy.c sweep_file.c words.c
           USES model sweep)
# As with libcsv, a program links the archive, and libberth the shared library.
target_link_libraries(berth_sweepfile INTERFACE
                      $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:dep::yaml_static>)
