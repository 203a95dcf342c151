foreach(name csv_logs event_files following wandb_files)
  berth_unit_test(${name} berth_logfiles)
  target_compile_definitions(test_${name} PRIVATE SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")
endforeach()
