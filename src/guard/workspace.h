/*
 * Detects workspaces, such as those of cuDNN's algorithm search. A workspace is a block that an
 * elastic job sizes by the free memory and soon frees, so it does not count as need. Once the owner
 * knows that a command takes workspaces, the guard reports less free memory to make them smaller.
 * The guard refuses nothing on this account.
 */
#pragma once

#include "guard/gpu.h"

/* Returns the free memory to report. `available` is what the job would see if it were alone. */
uint64_t workspace_report(struct gpu *gpu, uint64_t available);

/* Call these around an allocation. The first sets `charge->workspace` if it may be a workspace. */
void workspace_before(struct charge *charge);
void workspace_after(const struct charge *charge);

/* Ends a request for virtual memory, whose pages have all been allocated. */
void workspace_note_mapped(void);

/* Call this before the refund. `id` is the `workspace` of the charge that allocated the memory. */
void workspace_note_freed(struct gpu *gpu, uint32_t id);
