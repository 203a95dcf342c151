foreach(name grammar trials command tables shell shards warnings)
  berth_unit_test(${name} berth_sweep)
endforeach()
berth_unit_test(space berth_space)
