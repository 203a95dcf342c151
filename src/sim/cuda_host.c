/* Simulated pinned memory. It is ordinary host memory, and uses none of the GPU's. */
#include <sys/mman.h>

#include "sim/cuda_core.h"

/* Only their addresses are used, to mark a block's kind. Removing a block unmaps its bytes. */
static char allocated, registered;

static CUresult pin(void *address, size_t size, char *kind)
{
    struct block block = {(uintptr_t)address, size, .context = current_context(), .source = kind};
    block.bytes = kind == &allocated ? address : NULL;
    return block_add(block) ? CUDA_SUCCESS : CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
}

static bool unpin(void *address, const char *kind)
{
    struct block *block = block_find((uintptr_t)address);
    if (!block || block->address != (uintptr_t)address || block->source != kind)
        return false;
    block_remove(block);
    return true;
}

CUresult cuMemHostAlloc(void **address, size_t size, unsigned int flags)
{
    (void)flags;
    CUDA_CALL(cuda_check_context(address && size));
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    if (pin(bytes, size, &allocated)) {
        munmap(bytes, size);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *address = bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocHost_v2(void **address, size_t size)
{
    return cuMemHostAlloc(address, size, 0);
}

CUresult cuMemFreeHost(void *address)
{
    CUDA_CALL(cuda_check(true));
    return unpin(address, &allocated) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemHostRegister_v2(void *address, size_t size, unsigned int flags)
{
    (void)flags;
    CUDA_CALL(cuda_check_context(address && size));
    return pin(address, size, &registered);
}

CUresult cuMemHostUnregister(void *address)
{
    CUDA_CALL(cuda_check(true));
    return unpin(address, &registered) ? CUDA_SUCCESS : CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    CUDA_CALL(cuda_check(value && block_find(address)));
    const struct block *block = block_find(address);
    bool pinned = block->source == &allocated || block->source == &registered;
    struct device *device = block->context ? block->context->device : mapped_device(address);
    pinned |= is_pooled(block, &device) && !device;
    if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
        *(CUmemorytype *)value = pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    else if (attribute == CU_POINTER_ATTRIBUTE_IS_MANAGED)
        *(unsigned int *)value = device && device->managed && block->source == device->managed;
    else if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL && device)
        *(int *)value = device - devices;
    else
        return CUDA_ERROR_NOT_SUPPORTED;
    return CUDA_SUCCESS;
}

/* Unlike the call for one attribute, this succeeds on memory that CUDA does not know. */
CUresult cuPointerGetAttributes(unsigned int count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address)
{
    CUDA_CALL(cuda_check(attributes && values));
    for (unsigned int i = 0; i < count && !problem; i++) {
        if (block_find(address))
            problem = cuPointerGetAttribute(values[i], attributes[i], address);
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
            *(int *)values[i] = CU_DEVICE_INVALID;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE ||
                 attributes[i] == CU_POINTER_ATTRIBUTE_IS_MANAGED)
            *(unsigned int *)values[i] = 0;
        else
            problem = CUDA_ERROR_NOT_SUPPORTED;
    }
    return problem;
}
