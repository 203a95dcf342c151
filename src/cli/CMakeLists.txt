berth_part(cli arguments.c best.c command.c commands.c complete.c foreground.c help.c hints.c logout.c
           output.c progress.c cells.c columns.c fetching.c fit.c ranking.c retry_hint.c slurm_signals.c
           submitting.c sweep_summary.c table.c tail.c
           commands/cap.c commands/control.c commands/daemon.c commands/doctor.c commands/gpus.c
           commands/logs.c commands/ls.c commands/pause.c commands/results.c commands/run.c
           commands/show.c commands/submit.c commands/sweep.c commands/wait.c commands/why.c
           commands/remote.c commands/report.c commands/top.c commands/worker.c commands/metrics.c
           commands/edit.c commands/fetch.c commands/view.c doctor/selftest.c
           remote/callee.c remote/caller.c remote/hangup.c remote/hosts.c remote/ssh.c
           USES client keeper selftest)
target_link_libraries(berth_cli PRIVATE dep::utf8proc_static)

add_executable(berth main.c)
target_link_libraries(berth PRIVATE berth_cli dep::jansson_static dep::csv_static)
set_target_properties(berth PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
berth_sanitize(berth)
install(TARGETS berth DESTINATION bin)

add_subdirectory(lease)
add_subdirectory(manual)
add_subdirectory(top)
add_subdirectory(view)
