/*
 * Declarations shared by the simulated CUDA driver. The library's lock protects all this state. The
 * functions are listed from the lowest layer up, and a file calls only those listed before its own.
 */
#pragma once

#include <sys/queue.h>

#include "driver/cuda.h"
#include "sim/work_queue.h"

#define ROUND_UP(size, step) (((size) + (step)-1) / (step) * (step))

/* Begins a driver call. It takes the lock, and returns from the caller if `check` is an error. */
#define CUDA_CALL(check)                                                                           \
    SIM_STATE_LOCKED();                                                                            \
    CUresult problem = (check);                                                                    \
    if (problem)                                                                                   \
    return problem

struct CUctx_st {
    struct device *device;
    bool active;
    uint64_t size;
    struct work_queue queue;
};

struct device {
    struct unit unit;
    struct holding *holding, *managed;
    bool mps_client;
    struct CUctx_st primary;
    int primary_users;
    int context_count;
    CUmemoryPool default_pool, current_pool;
    uint64_t graph_reserved, graph_used;
};

struct CUstream_st {
    CUcontext context;
    CUgraph capture;
    unsigned int flags;
    int priority;
};

struct CUevent_st {
    CUcontext context;
    bool timed;
    int64_t reached_at; /* 0 until it is recorded */
};

enum { ALIGNMENT = 512 };

/* It lies above any address that the host could map. */
#define FIRST_DEVICE_ADDRESS (UINT64_C(1) << 57)

/* A range of device addresses. */
struct block {
    CUdeviceptr address;
    uint64_t size;
    char *bytes;       /* mapped at first use, so that untouched memory costs nothing */
    CUcontext context; /* the context whose destruction frees it, or NULL */
    void *source;      /* the owner that `release` returns the memory to */
    void (*release)(struct block *block);
    LIST_ENTRY(block) link;
};

/* cuda_visible.c. Applies CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER, and returns the count. */
int list_visible(struct unit *visible);

/* cuda_device.c */
extern struct device devices[];
CUresult cuda_check(bool arguments_valid);
CUresult cuda_check_device(CUdevice device, bool arguments_valid);
CUresult device_allocate(struct device *device, uint64_t bytes);
void device_free(struct device *device, uint64_t bytes);

/* cuda_block.c */
CUdeviceptr reserve_addresses(uint64_t size);
struct block *block_add(struct block block);
struct block *block_find(CUdeviceptr address);
void block_remove(struct block *block);
void release_blocks_of(CUcontext context);

/* cuda_context.c */
CUcontext current_context(void);
CUresult cuda_check_context(bool arguments_valid);

/* cuda_stream.c. resolve_stream() binds a default stream to the current context. */
CUstream resolve_stream(CUstream stream);
CUstream per_thread(CUstream stream);
CUresult cuda_check_stream(CUstream stream, bool arguments_valid);

/* cuda_virtual.c. Returns the device whose memory is mapped at the address, or NULL. */
struct device *mapped_device(CUdeviceptr address);

/* cuda_graph.c */
CUresult graph_allocate(CUgraph graph, struct device *device, uint64_t size, CUdeviceptr *address);
CUresult graph_free(CUgraph graph, CUdeviceptr address);

/*
 * cuda_pool.c. Completes the frees queued on the stream, or on every stream of the context if
 * `stream` is NULL. It then trims each pool to its release threshold.
 */
void release_pools(CUcontext context, CUstream stream);

/* Returns whether the block came from a pool. If so, gives the pool's device, or NULL for the host.
 */
bool is_pooled(const struct block *block, struct device **device);
