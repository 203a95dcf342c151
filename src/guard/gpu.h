/* The GPUs that this process uses, each with a tab in the ledger of every lease that it is under.
 */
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
    struct ledger_handle *elastic; /* the innermost that is, or NULL */
    _Atomic double estimate_until; /* see gpu_note_context() */
    _Atomic uint64_t flush_at;     /* see flush.c */

    /* Guards the rest. It is recursive, and may be held while an allocation waits. */
    pthread_mutex_t lock;
    _Atomic(CUcontext) primary; /* while it is active and charged */
    struct pool *_Atomic pools;
    CUmemoryPool current_pool;
    uint64_t current_pool_generation; /* see pool_current() */
    uint64_t graph_charged;
    _Atomic uint64_t largest_graph_node;
};

/* The forms in which frameworks take memory for their caches. */
enum form { FORM_OTHER, FORM_BLOCK, FORM_PAGE };

/* One driver call's request for memory. charge.h explains how it is used. */
struct charge {
    struct gpu *gpu; /* NULL to pass the call through */
    uint64_t bytes;
    enum cost cost;
    const void *cache; /* the pool or graph memory that is growing, which must not be trimmed */
    enum form form;
    CUresult result;
    uint32_t workspace; /* see workspace.h */
    int attempts;
    int unexplained; /* out-of-memory errors in a row from a card that has the room */
};

/* These return NULL where there is nothing to charge, and calls should pass through. */
struct gpu *gpu_of(CUdevice device);
struct gpu *gpu_if_charged(CUdevice device); /* opens no tab */
struct gpu *current_gpu(CUcontext *context); /* also gives the current context, or NULL */
struct gpu *gpu_of_stream(CUstream stream);

/* The next GPU that has been charged, from the first if `gpu` is NULL. */
struct gpu *gpu_next(const struct gpu *gpu);

/* Whether any lease can refuse an allocation there. */
bool gpu_is_limited(const struct gpu *gpu);

uint64_t gpu_context_size(const struct gpu *gpu);

/*
 * A context has been made, and charged `size`. If that is what another program's cost, it may be
 * too much, and for a short while a refusal should wait for the owner to measure this one.
 */
void gpu_note_context(struct gpu *gpu, uint64_t size);

/* Sleeps a little and returns true, for as long as that is so. */
bool gpu_await_measurement(const struct gpu *gpu);

bool device_uuid(CUdevice device, char uuid[LEDGER_UUID_SIZE]);

/* Turns the card's figures into the job's. Returns how: LEDGER_COUNT if they are unchanged. */
enum ledger_mode apply_leases(const char *uuid, uint64_t *total, uint64_t *available);

/*
 * Go around a call that gives memory back, so that the owner does not reconcile the process while
 * the card and the ledger differ. `gpu` may be NULL.
 */
void gpu_begin_refund(struct gpu *gpu);
void gpu_end_refund(struct gpu *gpu, uint64_t bytes);
void gpu_refund_context(struct gpu *gpu);

/* Records a change that has already happened, whatever the limits. */
void gpu_adjust_usage(struct gpu *gpu, int64_t change);

/* Says that part of what is about to be charged, or has been refunded, is managed memory. */
void gpu_note_managed(struct gpu *gpu, int64_t change);
