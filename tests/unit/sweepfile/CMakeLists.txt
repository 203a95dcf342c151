foreach(name yaml distributions overrides macros)
  berth_unit_test(${name} berth_sweepfile)
endforeach()
