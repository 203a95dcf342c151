add_library(berth_guard SHARED caches.c capture.c charge.c contexts.c dlsym.c driver.c
            environment.c flush.c gpu.c graphs.c launches.c libraries.c memory.c numbering.c
            pools.c real_dlsym.c records.c reports.c substitute.c virtual.c visible.c workspace.c)
target_link_libraries(berth_guard PRIVATE pthread ${CMAKE_DL_LIBS})

# The guard compiles the ledger itself, so that BERTH_SANITIZE does not instrument it and calls into
# it can be inlined. ledger/hints.h explains why that matters.
target_sources(berth_guard PRIVATE ../ledger/ledger_file.c ../ledger/ledger_handle.c
               ../ledger/need.c)
target_compile_options(berth_guard PRIVATE -fno-plt)
include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_FLAGS -flto=auto)
check_c_source_compiles("int main(void) { return 0; }" BERTH_HAS_LTO)
if(BERTH_HAS_LTO) # not by CMake's property, which adds a flag that clang-tidy rejects
  target_compile_options(berth_guard PRIVATE -flto=auto)
  target_link_options(berth_guard PRIVATE -flto=auto)
endif()

# A sanitizer calls dlsym() while it starts, before instrumented code can run. The
# link-time optimiser cannot see the symbols in dlsym.c's assembly.
set_source_files_properties(dlsym.c real_dlsym.c
                            PROPERTIES COMPILE_OPTIONS "-fno-sanitize=all;-fno-lto")

# With -Bsymbolic, a lookup gets the guard's wrapper even if another library defines that name.
target_link_options(berth_guard PRIVATE -Wl,-Bsymbolic -Wl,-z,defs -Wl,-z,nodelete)
set_target_properties(berth_guard PROPERTIES OUTPUT_NAME berth-guard
                      LIBRARY_OUTPUT_DIRECTORY ${BERTH_PRIVATE_OUTPUT})
install(TARGETS berth_guard DESTINATION ${BERTH_PRIVATE_DIR})
