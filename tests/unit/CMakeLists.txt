add_subdirectory(ledger)
add_subdirectory(sweep)
