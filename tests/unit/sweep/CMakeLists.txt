foreach(name grammar trials command tables metrics halving)
  berth_unit_test(${name} berth_sweep)
endforeach()
