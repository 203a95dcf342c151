/* Simulated virtual memory. Memory from cuMemCreate() is freed with its last handle or mapping. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sim/cuda_core.h"

#define GRANULE (2 * MIB)

struct physical {
    struct device *device; /* NULL for host memory and imports */
    uint64_t size;
    int references;
};

static struct physical *physical_of(CUmemGenericAllocationHandle handle)
{
    return (struct physical *)(uintptr_t)handle;
}

static void drop(struct physical *physical)
{
    if (--physical->references)
        return;
    if (physical->device)
        device_free(physical->device, physical->size);
    free(physical);
}

static void release_mapping(struct block *block)
{
    drop(block->source);
}

static struct block *mapping_at(CUdeviceptr address)
{
    struct block *block = block_find(address);
    return block && block->release == release_mapping ? block : NULL;
}

struct device *mapped_device(CUdeviceptr address)
{
    const struct block *block = mapping_at(address);
    return block ? ((const struct physical *)block->source)->device : NULL;
}

static CUresult create(CUmemGenericAllocationHandle *handle, struct device *device, uint64_t size)
{
    struct physical *physical = malloc(sizeof *physical);
    if (!physical)
        return CUDA_ERROR_OUT_OF_MEMORY;
    CUresult result = device ? device_allocate(device, size) : CUDA_SUCCESS;
    if (result) {
        free(physical);
        return result;
    }
    *physical = (struct physical){device, size, 1};
    *handle = (uintptr_t)physical;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    (void)option;
    CUDA_CALL(cuda_check(granularity && properties));
    *granularity = GRANULE;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    (void)hint;
    CUDA_CALL(cuda_check(address && size && size % GRANULE == 0 && !flags));
    CUdeviceptr start = reserve_addresses(size + alignment);
    *address = alignment ? ROUND_UP(start, alignment) : start;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size)
{
    CUDA_CALL(cuda_check(address && size && !block_find(address)));
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    CUDA_CALL(cuda_check(handle && properties && size && size % GRANULE == 0 && !flags));
    CUmemLocation location = properties->location;
    if (location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return create(handle, NULL, size);
    problem = cuda_check_device(location.id, true);
    return problem ? problem : create(handle, &devices[location.id], size);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    CUDA_CALL(cuda_check(handle));
    drop(physical_of(handle));
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    CUDA_CALL(cuda_check(handle && mapping_at((uintptr_t)address)));
    struct physical *physical = mapping_at((uintptr_t)address)->source;
    physical->references++;
    *handle = (uintptr_t)physical;
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    struct physical *physical = physical_of(handle);
    CUDA_CALL(cuda_check(physical && size && size <= physical->size && !offset && !flags));
    if (!block_add((struct block){address, size, .source = physical, release_mapping}))
        return CUDA_ERROR_INVALID_VALUE;
    physical->references++;
    return CUDA_SUCCESS;
}

/* Returns whether the range consists exactly of whole, adjacent mappings. */
static bool is_mapped(CUdeviceptr address, size_t size)
{
    CUdeviceptr end = address + size;
    for (struct block *block; address < end; address += block->size)
        if (!(block = mapping_at(address)) || block->address != address)
            return false;
    return address == end;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    CUDA_CALL(cuda_check(is_mapped(address, size)));
    for (CUdeviceptr end = address + size; address < end;) {
        struct block *block = mapping_at(address);
        address += block->size;
        block_remove(block);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access,
                        size_t count)
{
    CUDA_CALL(cuda_check(access && count && is_mapped(address, size)));
    return CUDA_SUCCESS;
}

/* The shareable handle is an empty file with the allocation's size. */
CUresult cuMemExportToShareableHandle(void *shareable, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags)
{
    bool is_file = type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUDA_CALL(cuda_check(shareable && handle && is_file && !flags));
    int fd = memfd_create("simulated-gpu-memory", MFD_CLOEXEC);
    if (fd < 0)
        return CUDA_ERROR_UNKNOWN;
    if (ftruncate(fd, physical_of(handle)->size) < 0) {
        close(fd);
        return CUDA_ERROR_UNKNOWN;
    }
    *(int *)shareable = fd;
    return CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *shareable,
                                        CUmemAllocationHandleType type)
{
    struct stat file;
    CUDA_CALL(cuda_check(handle && type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
    if (fstat((intptr_t)shareable, &file) < 0)
        return CUDA_ERROR_INVALID_VALUE;
    return create(handle, NULL, file.st_size);
}
