berth_unit_test(ledger berth_ledger pthread)
