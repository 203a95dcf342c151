foreach(name tpe_learning tpe_spaces)
  berth_unit_test(${name} berth_search)
endforeach()
