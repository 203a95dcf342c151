/* Simulated plain, pitched, managed and IPC memory, and synchronous copies. */
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "sim/cuda_core.h"

static char *map_lazily(uint64_t size)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    return bytes == MAP_FAILED ? NULL : bytes;
}

/* Blocks of up to 1 MiB share the driver's 2 MiB pages. A larger block takes whole pages. */
static uint64_t cost_of(uint64_t size)
{
    return size > MIB && size <= INT64_MAX ? ROUND_UP(size, 2 * MIB) : size;
}

static void release_to_device(struct block *block)
{
    device_free(block->source, cost_of(block->size));
}

static void release_managed(struct block *block)
{
    holding_shrink(block->source, block->size);
}

static CUresult add_allocation(CUdeviceptr *address, struct block block)
{
    if (!block_add(block)) {
        block.release(&block);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *address = block.address;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    CUDA_CALL(cuda_check_context(address && size));
    CUcontext context = current_context();
    CUresult result = device_allocate(context->device, cost_of(size));
    return result ? result
                  : add_allocation(address,
                                   (struct block){reserve_addresses(size), size, NULL, context,
                                                  context->device, release_to_device});
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned int flags)
{
    CUDA_CALL(cuda_check_context(address && size && (flags == 1 || flags == 2)));
    CUcontext context = current_context();
    struct device *device = context->device;
    if (!device->managed && !(device->managed = holding_open(device->unit, HOLDING_MANAGED)))
        return CUDA_ERROR_UNKNOWN;
    char *bytes = map_lazily(size);
    if (!bytes)
        return CUDA_ERROR_OUT_OF_MEMORY;
    holding_grow(device->managed, size);
    return add_allocation(address, (struct block){(uintptr_t)bytes, size, bytes, context,
                                                  device->managed, release_managed});
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                            unsigned int element_size)
{
    bool element_valid = element_size == 4 || element_size == 8 || element_size == 16;
    CUDA_CALL(cuda_check_context(pitch && element_valid && width < 1U << 31 && height < 1U << 31));
    *pitch = ROUND_UP(width, ALIGNMENT);
    return cuMemAlloc_v2(address, *pitch * height);
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    CUDA_CALL(cuda_check(true));
    if (!address)
        return CUDA_SUCCESS;
    struct block *block = block_find(address);
    if (!block || block->address != address)
        return CUDA_ERROR_INVALID_VALUE;
    block_remove(block);
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total)
{
    CUDA_CALL(cuda_check_context(true));
    struct unit unit = current_context()->device->unit;
    sim_state_refresh();
    if (available)
        *available = unit_free(unit);
    if (total)
        *total = unit_total(&sim_state, unit);
    return CUDA_SUCCESS;
}

static CUresult locate(CUdeviceptr address, size_t size, char **bytes)
{
    CUresult problem = cuda_check_context(true);
    if (problem)
        return problem;
    struct block *block = block_find(address);
    if (!block || size > block->address + block->size - address)
        return CUDA_ERROR_INVALID_VALUE;
    if (!block->bytes && !(block->bytes = map_lazily(block->size)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    *bytes = block->bytes + (address - block->address);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size)
{
    char *bytes;
    CUDA_CALL(locate(to, size, &bytes));
    memcpy(bytes, from, size);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size)
{
    char *bytes;
    CUDA_CALL(locate(from, size, &bytes));
    memcpy(to, bytes, size);
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8_v2(CUdeviceptr address, unsigned char value, size_t size)
{
    char *bytes;
    CUDA_CALL(locate(address, size, &bytes));

    /* Whole pages are zeroed by discarding them, so that clearing 20 GiB uses no host memory. */
    size_t page = getpagesize(), head = MIN(-(uintptr_t)bytes % page, size);
    size_t dropped = value ? 0 : (size - head) / page * page;
    if (dropped && madvise(bytes + head, dropped, MADV_DONTNEED) < 0)
        dropped = 0;
    memset(bytes, value, head);
    memset(bytes + head + dropped, value, size - head - dropped);
    return CUDA_SUCCESS;
}

/* An imported range uses no GPU memory. It has the exporter's size, but not its contents. */
CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    CUDA_CALL(cuda_check_context(handle && block_find(address)));
    *handle = (CUipcMemHandle){0};
    memcpy(handle->reserved, &block_find(address)->size, sizeof(uint64_t));
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned int flags)
{
    (void)flags;
    uint64_t size;
    memcpy(&size, handle.reserved, sizeof size);
    CUDA_CALL(cuda_check_context(address && size));
    *address = reserve_addresses(size);
    return block_add((struct block){*address, size, .context = current_context()})
               ? CUDA_SUCCESS
               : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address)
{
    CUDA_CALL(cuda_check(block_find(address) && !block_find(address)->release));
    return cuMemFree_v2(address);
}
