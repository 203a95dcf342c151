/*
 * Keeps an elastic job's caches from passing for need. Before the job would wait for memory, and
 * each time that it has grown by a good part, they are emptied. The guard trims the driver's pools
 * itself. PyTorch's allocator empties its own cache when it is refused, and then asks again, so it
 * gets an early refusal: one that has no other cause.
 */
#pragma once

#include "guard/gpu.h"

/* Whether caches should be emptied before the job takes `bytes` more. */
bool flush_is_due(struct gpu *gpu, uint64_t bytes);

/* Goes before an allocation. Returns false if that is to be refused early. */
bool flush_before(const struct charge *charge);

/* Goes after it, with the answer that the caller gets. */
void flush_after(const struct charge *charge);

/* Virtual memory comes a page at a time, and one request lasts until its pages are mapped. */
void flush_note_mapped(void);

/* Whether this thread's last request was refused, so that what it does now is a recovery. */
bool is_recovering(void);

/*
 * Since 2.13, PyTorch reads the free memory to log each refusal, and some releases print that as a
 * warning. Explains it, once.
 */
void flush_note_report(void);

/* PyTorch is about to raise an error. If that is for an early refusal, waits for the job's restart.
 */
void flush_note_giving_up(void);
