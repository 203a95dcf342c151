berth_helper(berth-lease main.c USES berth_cli dep::csv_static)
