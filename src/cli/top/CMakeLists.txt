berth_helper(berth-top draw.c main.c top_data.c
             USES berth_cli dep::csv_static dep::ncursesw_static dep::tinfo_static ${CMAKE_DL_LIBS})
