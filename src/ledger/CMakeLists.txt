set(sources book.c ledger.c tab.c)
berth_part(ledger ${sources})

# The guard loads into other people's programs, so its copy is never built with a sanitizer.
add_library(berth_ledger_plain STATIC ${sources})
