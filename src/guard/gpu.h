/* The GPUs that this process uses. Each has a ledger handle for every enclosing lease. */
#pragma once

#include <pthread.h>

#include "guard/driver.h"
#include "ledger/need.h"

#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

enum { MAX_LEASES = 8 };

struct gpu {
    atomic_bool opened;
    CUdevice device;
    int handle_count;
    struct ledger_handle handles[MAX_LEASES];
    struct ledger_handle *elastic; /* the innermost elastic lease, or NULL */
    _Atomic double estimate_until; /* see gpu_note_context() */
    _Atomic uint64_t flush_at;     /* the usage at which flush.c next empties the caches */

    /* This lock protects the members below. It is recursive, and may be held during a wait. */
    pthread_mutex_t lock;
    _Atomic(CUcontext) primary; /* the primary context, while it is active and charged */
    struct pool *_Atomic pools;
    CUmemoryPool current_pool;
    uint64_t current_pool_generation; /* see pool_current() */
    uint64_t graph_charged;
    _Atomic uint64_t largest_graph_node;
};

/* Frameworks fill their caches with blocks from cuMemAlloc() or pages from cuMemCreate(). */
enum form { FORM_OTHER, FORM_BLOCK, FORM_PAGE };

/* One driver call's request for memory. charge.h explains how it is used. */
struct charge {
    struct gpu *gpu; /* NULL to pass the call through */
    uint64_t bytes;
    enum cost cost;
    const void *cache; /* the pool or graph memory that is growing, which must not be trimmed */
    enum form form;
    CUresult result;
    uint32_t workspace; /* the id of the optional block that this may be, or 0 */
    int attempts;
    int unexplained; /* consecutive out-of-memory errors while the GPU had room */
};

/* These return NULL if there is no ledger to charge. The call should then pass through. */
struct gpu *gpu_of(CUdevice device);
struct gpu *gpu_if_charged(CUdevice device); /* never opens a handle */
struct gpu *current_gpu(CUcontext *context); /* also gives the current context, or NULL */
struct gpu *gpu_of_stream(CUstream stream);

/* Returns the next GPU that has a handle, or the first if `gpu` is NULL. */
struct gpu *gpu_next(const struct gpu *gpu);

/* Returns whether any lease can refuse an allocation on the GPU. */
bool gpu_is_limited(const struct gpu *gpu);

uint64_t gpu_context_size(const struct gpu *gpu);

/*
 * Records that a new context was charged `size`. A size measured from another program may be too
 * large. In that case, refusals wait for a short time so that the owner can measure this context.
 */
void gpu_note_context(struct gpu *gpu, uint64_t size);

/* Sleeps briefly and returns true if a refusal should still wait for that measurement. */
bool gpu_await_measurement(const struct gpu *gpu);

bool device_uuid(CUdevice device, char uuid[LEDGER_UUID_SIZE]);

/* Converts the GPU's figures to the job's. Returns the mode applied, or LEDGER_COUNT if none. */
enum ledger_mode apply_leases(const char *uuid, uint64_t *total, uint64_t *available);

/*
 * Call these before and after a driver call that frees memory. They stop the owner from reconciling
 * the process while the driver and the ledger disagree. `gpu` may be NULL.
 */
void gpu_begin_refund(struct gpu *gpu);
void gpu_end_refund(struct gpu *gpu, uint64_t bytes);
void gpu_refund_context(struct gpu *gpu);

/* Records a change in usage that has already happened, without checking the limits. */
void gpu_adjust_usage(struct gpu *gpu, int64_t change);

/* Records a change in managed memory. Call it before the charge, or after the refund. */
void gpu_note_managed(struct gpu *gpu, int64_t change);
