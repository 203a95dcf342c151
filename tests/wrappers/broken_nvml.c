/* A libnvidia-ml.so.1 that does not behave as berth assumes. */
#include <stdlib.h>
#include <string.h>

#include "driver/nvml.h"
#include "fault.h"

/* NVML names the GPU otherwise than when it was asked for it, so a share is not shown there. */
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned int length)
{
    nvmlReturn_t result = INNER(nvmlDeviceGetUUID)(device, uuid, length);
    if (result == NVML_SUCCESS && has_fault("nvml-name") && getenv("BERTH_LEDGER"))
        uuid[strlen(uuid) - 1] ^= 1;
    return result;
}

/* The card's use is given as half of what it is. */
nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    nvmlReturn_t result = INNER(nvmlDeviceGetMemoryInfo_v2)(device, memory);
    if (result == NVML_SUCCESS && has_fault("nvml-half")) {
        memory->used /= 2;
        memory->free += memory->used;
    }
    return result;
}

/* The first process is listed again, under pid 1. */
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned int *count,
                                                     nvmlProcessInfo_t *processes)
{
    unsigned room = *count;
    nvmlReturn_t result = INNER(nvmlDeviceGetComputeRunningProcesses_v3)(device, count, processes);
    if (result == NVML_SUCCESS && *count > 0 && *count < room && has_fault("listed-twice")) {
        processes[*count] = processes[0];
        processes[(*count)++].pid = 1;
    }
    return result;
}
