/* Charges stream-ordered allocations, and records which GPU each pool is on. */
#include "guard/caches.h"
#include "guard/capture.h"
#include "guard/charge.h"
#include "guard/flush.h"
#include "guard/graphs.h"
#include "guard/records.h"

/* Pools grow in steps of about this size, so a trim cannot free a smaller idle amount. */
#define POOL_STEP (32 * MIB)

/* The arguments of cuMemAllocAsync(), cuMemAllocFromPoolAsync() or their per-thread variants. */
struct request {
    CUdeviceptr *address;
    size_t size;
    CUstream stream;
    bool per_thread;
    bool names_pool;
    CUmemoryPool pool;
};

static CUresult ask_driver(const struct request *request)
{
    if (request->names_pool)
        return (request->per_thread ? REAL(cuMemAllocFromPoolAsync_ptsz)
                                    : REAL(cuMemAllocFromPoolAsync))(
            request->address, request->size, request->pool, request->stream);
    return (request->per_thread ? REAL(cuMemAllocAsync_ptsz) : REAL(cuMemAllocAsync))(
        request->address, request->size, request->stream);
}

static CUstream stream_of(const struct request *request)
{
    return request->per_thread ? per_thread(request->stream) : request->stream;
}

/* Charges the pool's growth beyond the estimate. Returns false if a lease refuses it. */
static bool charge_rest(struct pool *pool, uint64_t reserved)
{
    if (reserved > pool->charged) {
        struct charge charge = {pool->gpu, reserved - pool->charged, .cache = pool};
        while (charge_attempt(&charge))
            continue;
        if (charge.result != CUDA_SUCCESS)
            return false;
    } else {
        gpu_adjust_usage(pool->gpu, reserved - pool->charged);
    }
    pool->charged = reserved;
    return true;
}

COLD static void undo(struct pool *pool, const struct request *request)
{
    REAL(cuMemFreeAsync)(*request->address, stream_of(request));
    REAL(cuStreamSynchronize)(stream_of(request));
    REAL(cuMemPoolTrimTo)(pool->handle, 0);
    uint64_t reserved = pool_reserved(pool);
    gpu_adjust_usage(pool->gpu, reserved - pool->charged);
    pool->charged = reserved;
    *request->address = 0;
}

COLD static bool is_worth_trimming_for(struct gpu *gpu, uint64_t growth)
{
    return flush_is_due(gpu, growth) || !charge_fits_now(gpu, growth);
}

static uint64_t idle_in(const struct pool *pool)
{
    uint64_t used = pool->used;
    return pool->charged > used ? pool->charged - used : 0;
}

/*
 * A request cannot always use the pool's idle memory, for example if another stream has just freed
 * it. The pool then grows by more than was charged. If `*should_trim` is set, growth that does not
 * fit or that makes a flush due is undone. The flag stays set only if a trim could change the
 * result.
 */
static CUresult try_allocating(struct pool *pool, const struct request *request, bool *should_trim)
{
    uint64_t idle = idle_in(pool), least_growth = request->size > idle ? request->size - idle : 0;
    struct charge charge = {pool->gpu, least_growth, .cache = pool};
    bool driver_refused = false;
    while (charge_attempt(&charge)) {
        charge.result = ask_driver(request);
        driver_refused = charge.result == CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (charge.result != CUDA_SUCCESS) {
        *should_trim &= driver_refused && gpu_is_limited(pool->gpu);
        return charge.result;
    }
    pool->charged += least_growth;
    uint64_t reserved = pool_reserved(pool);
    *should_trim = *should_trim && reserved > pool->charged &&
                   is_worth_trimming_for(pool->gpu, reserved - pool->charged);
    if (*should_trim || !charge_rest(pool, reserved)) {
        undo(pool, request);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (record_add(&(struct record){RECORD_ADDRESS, *request->address, pool->gpu->device,
                                    request->size, .pool = pool, .workspace = charge.workspace})) {
        pool->used += request->size;
        pool->references++;
    }
    return CUDA_SUCCESS;
}

static CUresult allocate_locked(struct pool *pool, const struct request *request)
{
    for (bool should_trim = idle_in(pool) >= POOL_STEP;; should_trim = false) {
        CUresult result = try_allocating(pool, request, &should_trim);
        if (!should_trim)
            return result;
        caches_trim(pool->gpu, NULL);
    }
}

static CUresult allocate(struct gpu *gpu, const struct request *request)
{
    if (!gpu || !request->size)
        return ask_driver(request);
    if (is_capturing(stream_of(request)))
        return graph_allocation_fits(gpu, request->size) ? ask_driver(request)
                                                         : CUDA_ERROR_OUT_OF_MEMORY;

    pthread_mutex_lock(&gpu->lock);
    CUmemoryPool handle = request->names_pool ? request->pool : pool_current(gpu);
    struct pool *pool = pool_find(gpu, handle);
    if (!pool && handle)
        pool = pool_add(gpu, handle);
    CUresult result = pool ? allocate_locked(pool, request) : ask_driver(request);
    pthread_mutex_unlock(&gpu->lock);
    return result;
}

FLATTEN static CUresult allocate_from_current(struct request request)
{
    return allocate(gpu_of_stream(request.stream), &request);
}

/* Returns NULL for an imported pool or a pool in host memory, because neither has a record. */
static struct gpu *gpu_of_pool(CUmemoryPool pool)
{
    struct record record;
    return record_find(RECORD_POOL, (uintptr_t)pool, &record) ? gpu_of(record.device) : NULL;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream)
{
    return allocate_from_current((struct request){address, size, stream});
}

CUresult cuMemAllocAsync_ptsz(CUdeviceptr *address, size_t size, CUstream stream)
{
    return allocate_from_current((struct request){address, size, stream, .per_thread = true});
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                 CUstream stream)
{
    struct request request = {address, size, stream, .names_pool = true, pool};
    return allocate(gpu_of_pool(pool), &request);
}

CUresult cuMemAllocFromPoolAsync_ptsz(CUdeviceptr *address, size_t size, CUmemoryPool pool,
                                      CUstream stream)
{
    struct request request = {address, size, stream, .per_thread = true, .names_pool = true, pool};
    return allocate(gpu_of_pool(pool), &request);
}

static CUresult note_pool(CUresult result, const CUmemoryPool *pool, CUdevice device)
{
    struct record record;
    if (result == CUDA_SUCCESS && !record_find(RECORD_POOL, (uintptr_t)*pool, &record))
        record_add(&(struct record){RECORD_POOL, (uintptr_t)*pool, device});
    return result;
}

static CUresult note_pool_at(CUresult result, const CUmemoryPool *pool,
                             const CUmemLocation *location)
{
    if (result != CUDA_SUCCESS || location->type != CU_MEM_LOCATION_TYPE_DEVICE)
        return result;
    return note_pool(result, pool, location->id);
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    return note_pool(REAL(cuDeviceGetDefaultMemPool)(pool, device), pool, device);
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device)
{
    return note_pool(REAL(cuDeviceGetMemPool)(pool, device), pool, device);
}

CUresult cuMemGetDefaultMemPool(CUmemoryPool *pool, CUmemLocation *location,
                                CUmemAllocationType type)
{
    return note_pool_at(REAL(cuMemGetDefaultMemPool)(pool, location, type), pool, location);
}

CUresult cuMemGetMemPool(CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type)
{
    return note_pool_at(REAL(cuMemGetMemPool)(pool, location, type), pool, location);
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool)
{
    CUresult result = REAL(cuDeviceSetMemPool)(device, pool);
    pools_forget_current();
    return result;
}

CUresult cuMemSetMemPool(CUmemLocation *location, CUmemAllocationType type, CUmemoryPool pool)
{
    CUresult result = REAL(cuMemSetMemPool)(location, type, pool);
    pools_forget_current();
    return result;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    CUresult result = REAL(cuMemPoolCreate)(pool, properties);
    return result == CUDA_SUCCESS ? note_pool_at(result, pool, &properties->location) : result;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    struct record *record = record_take(RECORD_POOL, (uintptr_t)pool);
    struct gpu *gpu = record ? gpu_if_charged(record->device) : NULL;
    if (gpu)
        pthread_mutex_lock(&gpu->lock);
    CUresult result = REAL(cuMemPoolDestroy)(pool);
    pools_forget_current();
    struct pool *destroyed = gpu && result == CUDA_SUCCESS ? pool_find(gpu, pool) : NULL;
    if (destroyed) {
        pool_unlink(destroyed);
        pool_release(destroyed, 0);
    }
    if (gpu)
        pthread_mutex_unlock(&gpu->lock);
    (result == CUDA_SUCCESS ? records_free : records_put_back)(record);
    return result;
}
