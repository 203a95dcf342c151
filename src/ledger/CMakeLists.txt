berth_part(ledger book.c ledger.c tab.c)
