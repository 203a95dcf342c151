/* Adjusts the memory that CUDA and NVML report. The guard never makes a successful query fail. */
#include <sys/param.h>

#include "guard/caches.h"
#include "guard/flush.h"
#include "guard/workspace.h"

static void alter_for_cuda(CUdevice device, size_t *total, size_t *available)
{
    char uuid[LEDGER_UUID_SIZE];
    if (device_uuid(device, uuid))
        apply_leases(uuid, total, available);
}

CUresult cuDeviceTotalMem_v2(size_t *total, CUdevice device)
{
    CUresult result = REAL(cuDeviceTotalMem_v2)(total, device);
    if (result == CUDA_SUCCESS)
        alter_for_cuda(device, total, &(size_t){0});
    return result;
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total)
{
    /* The caller may pass NULL for either value, but the adjustment needs both. */
    size_t own_available, own_total;
    available = available ? available : &own_available;
    total = total ? total : &own_total;

    CUdevice device;
    CUresult result = REAL(cuMemGetInfo_v2)(available, total);
    if (result == CUDA_SUCCESS && REAL(cuCtxGetDevice)(&device) == CUDA_SUCCESS) {
        caches_refresh();
        alter_for_cuda(device, total, available);
        flush_note_report();
        *available = workspace_report(gpu_if_charged(device), *available);
    }
    return result;
}

static enum ledger_mode alter_for_nvml(nvmlDevice_t device, unsigned long long *total,
                                       unsigned long long *available)
{
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    if (REAL(nvmlDeviceGetUUID)(device, uuid, sizeof uuid) != NVML_SUCCESS)
        return LEDGER_COUNT;
    caches_refresh();
    uint64_t new_total = *total, new_available = *available;
    enum ledger_mode mode = apply_leases(uuid, &new_total, &new_available);
    *total = new_total;
    *available = new_available;
    return mode;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    nvmlReturn_t result = REAL(nvmlDeviceGetMemoryInfo)(device, memory);
    if (result == NVML_SUCCESS &&
        alter_for_nvml(device, &memory->total, &memory->free) != LEDGER_COUNT)
        memory->used = memory->total - memory->free;
    return result;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    nvmlReturn_t result = REAL(nvmlDeviceGetMemoryInfo_v2)(device, memory);
    if (result != NVML_SUCCESS)
        return result;
    enum ledger_mode mode = alter_for_nvml(device, &memory->total, &memory->free);
    if (mode != LEDGER_COUNT) {
        /* A fixed share does not include the memory that the driver reserves. */
        uint64_t taken = memory->total - memory->free;
        memory->reserved = mode == LEDGER_FIXED ? 0 : MIN(memory->reserved, taken);
        memory->used = taken - memory->reserved;
    }
    return result;
}

/* PyTorch calls this to build the message of its out-of-memory error. */
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned int *count,
                                                  nvmlProcessInfo_v1_t *processes)
{
    flush_note_giving_up();
    return REAL(nvmlDeviceGetComputeRunningProcesses)(device, count, processes);
}
