add_subdirectory(ledger)
add_subdirectory(sched)
add_subdirectory(sweep)

berth_unit_test(base berth_base)
berth_unit_test(devices berth_machine)
berth_unit_test(limits berth_cli)
berth_unit_test(request berth_model)
berth_unit_test(store berth_store)
berth_unit_test(foreign berth_machine)
berth_unit_test(width berth_cli)
berth_unit_test(topology berth_topology berth_sched)
target_compile_definitions(test_topology PRIVATE
                           TOPOLOGIES="${BERTH_DATA}/topologies")
