/*
 * Blocks that an elastic job sizes by the free memory and soon gives back, as cuDNN's search for an
 * algorithm does. They are not need. Once the owner knows that a command takes them, it is shown
 * less free memory, so that it takes less. Nothing is refused for it.
 */
#pragma once

#include "guard/gpu.h"

/* Turns the free memory that the job would see alone into what it is told. */
uint64_t workspace_report(struct gpu *gpu, uint64_t available);

/* Go around an allocation. The first sets `workspace` in a charge that may be for one. */
void workspace_before(struct charge *charge);
void workspace_after(const struct charge *charge);

/* The pages of one request for virtual memory are all there. */
void workspace_note_mapped(void);

/* Call before the refund, with the `workspace` of the charge that took the memory. */
void workspace_note_freed(struct gpu *gpu, uint32_t id);
