foreach(name grammar trials command tables shell shards warnings)
  berth_unit_test(${name} berth_sweep)
endforeach()
