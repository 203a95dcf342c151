berth_part(ledger book.c ledger.c need.c tab.c)
