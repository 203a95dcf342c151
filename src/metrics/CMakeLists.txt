berth_part(metrics
           line_splitter.c tokens.c words.c diagnostics.c qualifiers.c line.c spaced.c pairs.c
           shapes.c cells.c tables.c sections.c recap.c scanner.c patterns.c reading.c
           curve.c series.c catalog.c settings.c names.c join.c trial.c metrics.c saved.c
           USES logfiles sweep)
target_link_libraries(berth_metrics PUBLIC dep::pcre2-8_static)

# Every byte that a job prints passes through here, and -O3 reads a tenth faster.
target_compile_options(berth_metrics PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O3>)
