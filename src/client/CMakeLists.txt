berth_part(client autostart.c cluster.c cluster_code.c connection.c context.c control.c curves.c
           describe.c disk.c edit.c filter.c fraction.c ids.c logs.c options.c snapshot_holders.c
           fetch/child.c fetch/destination.c fetch/events.c fetch/merge.c fetch/receive.c fetch/send.c
           live/changes.c live/curves.c live/machine.c live/mirror.c live/sweep.c
           report/data.c report/layout.c report/report.c report/rows.c report/template.c
           report/timeline.c
           git.c program.c queries.c results.c results_groups.c results_load.c
           results_query.c results_rank.c results_sharing.c results_warnings.c results_where.c
           slurm_review.c snapshot.c snapshot_scan.c submission.c variety.c
           USES ledger model sweep sweepfile)
add_subdirectory(report)

add_library(libberth SHARED api.c binding.c for_head.c worker.c worker_cap.c worker_gpu.c)
target_link_libraries(libberth PRIVATE berth_client berth_ledger dep::jansson dep::csv dep::yaml)
set_target_properties(libberth PROPERTIES OUTPUT_NAME berth SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
berth_sanitize(libberth)

configure_file(berth.pc.in berth.pc @ONLY)
install(TARGETS libberth DESTINATION lib)
install(FILES ${PROJECT_SOURCE_DIR}/include/berth.h DESTINATION include)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/berth.pc DESTINATION lib/pkgconfig)
