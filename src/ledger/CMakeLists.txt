berth_part(ledger ledger.c ledger_file.c ledger_handle.c need.c)
