/*
 * Counts a process's kernel and graph launches, from which an elastic lease's owner sees progress.
 */
#pragma once

#include "ledger/ledger_handle.h"

/*
 * Counts all later launches in this elastic handle's ledger, once however many of its handles are
 * given. Only one thread may call it at a time.
 */
void launches_count_in(struct ledger_handle *handle);

/* Stops counting. A forked child calls it, because the handles belong to its parent. */
void launches_forget(void);

void launches_count(void);
