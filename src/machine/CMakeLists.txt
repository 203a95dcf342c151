berth_part(machine foreign.c machine.c USES model)
berth_part(topology topology.c USES model)
target_link_libraries(berth_topology PUBLIC dep::hwloc)
berth_helper(berth-probe probe.c driver.c host.c inventory.c sample.c USES berth_topology)
