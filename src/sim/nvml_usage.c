/* Memory, utilisation and process lists in the simulated NVML. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "sim/nvml_core.h"

/* Linux hands out no pid above 2^22, so these name no process. */
enum { FIRST_FOREIGN_PID = 5000000, MPS_SERVER_PID = 5500000, HOST_PID_OFFSET = 6000000 };

/* The longest item of any process list. Each shorter version of an item is a prefix of this one. */
struct item {
    nvmlProcessInfo_t info;
    unsigned long long protected_memory;
};

#ifdef WIDE_PROCESS_ITEMS
/* Driver 535.54 has longer items. Callers detect it by this export and the lack of a later one. */
#define V3_ITEM_SIZE sizeof(struct item)

__attribute__((visibility("default"))) nvmlReturn_t nvmlDeviceGetConfComputeMemSizeInfo(void);

nvmlReturn_t nvmlDeviceGetConfComputeMemSizeInfo(void)
{
    return NVML_ERROR_NOT_SUPPORTED;
}
#else
#define V3_ITEM_SIZE sizeof(nvmlProcessInfo_t)
#endif

/* Stale pages are reported as used, although the kernel gives them to any allocation. */
static uint64_t reported_free(nvmlDevice_t device)
{
    uint64_t bytes = unit_free(device->unit);
    return bytes - MIN(bytes, nvml_card(device)->stale);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    NVML_CALL(nvml_check_device(device, QUERY_MEMORY, memory));
    if (nvml_is_sliced(device))
        return NVML_ERROR_NO_PERMISSION;
    memory->total = unit_total(&sim_state, device->unit);
    memory->free = reported_free(device);
    memory->used = memory->total - memory->free;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    NVML_CALL(nvml_check_device(device, QUERY_MEMORY2, memory));
    if (memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    if (nvml_is_sliced(device))
        return NVML_ERROR_NO_PERMISSION;
    memory->total = unit_total(&sim_state, device->unit);
    memory->reserved = unit_reserve(device->unit);
    memory->free = reported_free(device);
    memory->used = memory->total - memory->reserved - memory->free;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    NVML_CALL(nvml_check_device(device, QUERY_UTILIZATION, utilization));
    if (nvml_card(device)->slice_count)
        return NVML_ERROR_NOT_SUPPORTED;
    *utilization = (nvmlUtilization_t){.gpu = unit_utilization(device->unit)};
    return NVML_SUCCESS;
}

enum { MAX_LISTED = MAX_HOLDINGS + 2 };

/* MPS clients have a list of their own, and their server is in the ordinary one. */
static size_t gather(struct unit unit, enum holding_kind kind, struct holder holders[MAX_LISTED])
{
    size_t count = unit_holders(unit, kind, holders);
    for (size_t i = 0; sim_state.pids == PIDS_HOST && i < count; i++)
        holders[i].pid += HOST_PID_OFFSET;
    uint64_t foreign = unit_foreign_bytes(&sim_state, unit);
    uint64_t server = unit_mps_server(&sim_state, unit);
    if (kind == HOLDING_PLAIN && foreign)
        holders[count++] = (struct holder){FIRST_FOREIGN_PID + unit.card, foreign};
    if (kind == HOLDING_PLAIN && server)
        holders[count++] = (struct holder){MPS_SERVER_PID, server};
    for (size_t i = 0; sim_state.pids == PIDS_ONE && i < count; i++)
        holders[i].pid = 1;
    return count;
}

static nvmlReturn_t list_processes(nvmlDevice_t device, enum holding_kind kind, unsigned *count,
                                   void *items, size_t item_size)
{
    static struct holder holders[MAX_LISTED];
    NVML_CALL(nvml_check_device(device, QUERY_PROCESSES, count && (items || !*count)));
    if (nvml_is_sliced(device))
        return NVML_ERROR_NO_PERMISSION;

    struct unit unit = device->unit;
    size_t found = gather(unit, kind, holders), room = *count;
    *count = found;
    if (found > room)
        return NVML_ERROR_INSUFFICIENT_SIZE;

    bool whole = unit.slice == WHOLE;
    for (size_t i = 0; i < found; i++) {
        struct item item = {{holders[i].pid, holders[i].bytes,
                             whole ? UINT_MAX : unit_gpu_instance(unit), whole ? UINT_MAX : 0}};
        memcpy((char *)items + i * item_size, &item, item_size);
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned int *count,
                                                  nvmlProcessInfo_v1_t *processes)
{
    return list_processes(device, HOLDING_PLAIN, count, processes, sizeof *processes);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned int *count,
                                                     nvmlProcessInfo_t *processes)
{
    return list_processes(device, HOLDING_PLAIN, count, processes, sizeof *processes);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned int *count,
                                                     nvmlProcessInfo_t *processes)
{
    return list_processes(device, HOLDING_PLAIN, count, processes, V3_ITEM_SIZE);
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v2(nvmlDevice_t device, unsigned int *count,
                                                        nvmlProcessInfo_t *processes)
{
    return list_processes(device, HOLDING_MPS_CLIENT, count, processes, sizeof *processes);
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t device, unsigned int *count,
                                                        nvmlProcessInfo_t *processes)
{
    return list_processes(device, HOLDING_MPS_CLIENT, count, processes, V3_ITEM_SIZE);
}

/* The simulator has no graphics processes. */
static nvmlReturn_t list_none(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_t *processes)
{
    NVML_CALL(nvml_check_device(device, QUERY_PROCESSES, count && (processes || !*count)));
    *count = 0;
    return NVML_SUCCESS;
}

SAME_AS(nvmlDeviceGetGraphicsRunningProcesses_v2, list_none);
SAME_AS(nvmlDeviceGetGraphicsRunningProcesses_v3, list_none);

nvmlReturn_t nvmlSystemGetProcessName(unsigned int pid, char *name, unsigned int length)
{
    NVML_CALL(nvml_check(name && length));
    if (pid == MPS_SERVER_PID)
        return nvml_copy_text(name, length, "nvidia-cuda-mps-server");
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/cmdline", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NVML_ERROR_NOT_FOUND;
    ssize_t got = read(fd, name, length - 1);
    close(fd);
    name[got > 0 ? got : 0] = '\0';
    return NVML_SUCCESS;
}
