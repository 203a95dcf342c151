# `berth` itself needs these, as with --remote the browser opens on the user's machine.
target_sources(berth_cli PRIVATE launch.c ../remote/forward.c)

berth_helper(berth-view main.c routes.c server.c job.c
             USES berth_cli dep::csv_static dep::civetweb_static pthread ${CMAKE_DL_LIBS})
