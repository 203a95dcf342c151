berth_part(selftest selftest.c USES client)

berth_helper(berth-selftest main.c checks.c choice.c frameworks.c jobs.c leases.c plan.c redact.c
             session.c shares.c target.c USES berth_client dep::csv_static)

# Only a position-independent program leaves its weak references for the loader to bind.
berth_helper(berth-selftest-job job/main.c job/memory.c job/nvml.c job/routes.c USES berth_base)
target_link_options(berth-selftest-job PRIVATE -pie)

configure_file(job/frameworks.py ${BERTH_PRIVATE_OUTPUT}/selftest/frameworks.py COPYONLY)
install(FILES job/frameworks.py DESTINATION ${BERTH_PRIVATE_DIR}/selftest)
