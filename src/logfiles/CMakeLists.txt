berth_part(logfiles
           logfiles.c mark.c source.c stamp.c watchlist.c
           csv_header.c csv_log.c csv_row.c
           crc.c fields.c window.c
           dtype.c event.c event_file.c
           wandb_file.c wandb_row.c wandb_run.c
           USES sweep)
target_link_libraries(berth_logfiles PRIVATE dep::csv_static dep::protobuf-nanopb_static)
