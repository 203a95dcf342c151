/*
 * Empties an elastic job's caches, so that cached memory does not count as need. A flush happens
 * before the job would wait for memory, and whenever its usage passes a rising threshold.
 *
 * The guard trims the driver's pools itself. PyTorch's allocator empties its own cache after a
 * refusal and then asks again. The guard therefore gives it an early refusal, which fails an
 * allocation that could have succeeded.
 */
#pragma once

#include "guard/gpu.h"

/* Returns whether caches should be emptied before the job allocates `bytes` more. */
bool flush_is_due(struct gpu *gpu, uint64_t bytes);

/* Call this before an allocation. Returns false if the allocation must be refused early. */
bool flush_before(const struct charge *charge);

/* Call this after the allocation, once `result` is final. */
void flush_after(const struct charge *charge);

/* Ends a request for virtual memory, which allocates page by page and then maps the pages. */
void flush_note_mapped(void);

/* Returns whether this thread's last request was refused. */
bool is_recovering(void);

/*
 * Since version 2.13, PyTorch reads the free memory to log each refusal, and some releases print a
 * warning. This explains the warning once, if an early refusal caused it.
 */
void flush_note_report(void);

/*
 * Call this when PyTorch is about to raise an out-of-memory error. If an early refusal caused the
 * error, it waits for the job to be restarted.
 */
void flush_note_giving_up(void);
