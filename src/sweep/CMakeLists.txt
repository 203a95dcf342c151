# Only a program that calls trials_describe_sweep() or trials_describe_lines() needs libcsv.
berth_part(sweep
           axis.c command.c formula.c formula_value.c number.c param.c quote.c random.c shard.c trials.c
           agent.c literal.c
           describe.c input.c csv_header.c csv_rows.c table_csv.c table_json.c
           shell_review.c shell_token.c warn_command.c warn_param.c
           halving.c
           USES base)
# The archive must follow this part in a program's link. libberth links the shared library.
target_link_libraries(berth_sweep INTERFACE
                      $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:dep::csv_static>)
