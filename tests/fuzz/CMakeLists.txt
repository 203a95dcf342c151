option(BERTH_FUZZ "Link the fuzz targets with libFuzzer; scripts/fuzz sets this" OFF)

# fuzz_NAME.c with libFuzzer, for scripts/fuzz. In any other build, a test that replays its seeds.
function(berth_fuzz_target name)
  add_executable(fuzz_${name} fuzz_${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN} berth_base dep::jansson dep::csv)
  berth_sanitize(fuzz_${name})
  if(BERTH_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_sources(fuzz_${name} PRIVATE replay.c)
    file(GLOB seeds CONFIGURE_DEPENDS seeds/${name}/*)
    add_test(NAME seeds_${name} COMMAND fuzz_${name} ${seeds})
  endif()
endfunction()

berth_fuzz_target(json)
berth_fuzz_target(channel)
berth_fuzz_target(options berth_model)
berth_fuzz_target(devices berth_model)
berth_fuzz_target(claims berth_model)
berth_fuzz_target(course berth_model)
berth_fuzz_target(sweep berth_sweep)
berth_fuzz_target(files berth_sweep)
berth_fuzz_target(description berth_sweep)
berth_fuzz_target(sweepfile berth_sweepfile)
berth_fuzz_target(event berth_logfiles)
berth_fuzz_target(logfiles berth_logfiles)
berth_fuzz_target(metrics berth_metrics)

berth_fuzz_target(requests berth_daemon)
target_link_options(fuzz_requests PRIVATE
                    -Wl,--wrap=start_jobs,--wrap=spawn_helper,--wrap=process_signal)

# The simulator is built without sanitizers, so its parser is compiled again here.
berth_fuzz_target(spec)
set(sim ${PROJECT_SOURCE_DIR}/src/sim)
target_sources(fuzz_spec PRIVATE ${sim}/scan.c ${sim}/settings.c ${sim}/spec.c)
