/* Samples each GPU's memory, processes, utilization and health. */
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/text.h"
#include "machine/probe.h"

/* An MPS server holds a few tens of MiB, which is less than any ordinary CUDA context. */
#define LARGEST_MPS_SERVER (64 * MIB)

typedef __typeof__(nvmlDeviceGetComputeRunningProcesses_v3) *process_query;

/* Returns the nearest of `keepers` among the process and its ancestors, or 0. */
static pid_t keeper_above(struct process process, const json_t *keepers)
{
    for (int depth = 0; depth < 256 && json_array_size(keepers) > 0; depth++) {
        for (size_t k = 0; k < json_array_size(keepers); k++)
            if (json_integer_value(json_array_get(keepers, k)) == process.pid)
                return process.pid;
        if (process.parent <= 0 || process_read(process.parent, &process) < 0)
            break;
    }
    return 0;
}

static json_t *describe_process(const nvmlProcessInfo_t *entry, bool compute, const json_t *request)
{
    json_t *json = json_object();
    put_int(json, "pid", entry->pid);
    put_bool(json, "compute", compute);
    if (entry->usedGpuMemory != ULLONG_MAX && entry->usedGpuMemory != 0)
        put_int(json, "bytes", entry->usedGpuMemory);

    struct process process;
    struct stat info;
    char path[32];
    snprintf(path, sizeof path, "/proc/%u", entry->pid);
    if (process_read(entry->pid, &process) < 0)
        return json;
    pid_t keeper = keeper_above(process, get(request, "keepers"));
    if (keeper) {
        put_int(json, "keeper", keeper);
    } else if (!process.zombie && stat(path, &info) == 0) {
        put_text(json, "name", process.name);
        put_int(json, "uid", info.st_uid);
        put_int(json, "neighbour", keeper_above(process, get(request, "neighbours")));
    }
    return json;
}

static bool is_listed(const json_t *processes, size_t count, unsigned pid)
{
    for (size_t i = 0; i < count; i++)
        if (get_int(json_array_get(processes, i), "pid") == pid)
            return true;
    return false;
}

static bool add_processes(json_t *processes, const struct driver *driver, nvmlDevice_t handle,
                          process_query newest, process_query older, bool compute,
                          const json_t *request)
{
    process_query query = newest ? newest : older;
    size_t size = newest ? driver->process_size : sizeof(nvmlProcessInfo_t);
    nvmlReturn_t result = query ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_ERROR_FUNCTION_NOT_FOUND;
    char *entries = NULL;
    unsigned count = 0;
    for (int tries = 0; tries < 4 && result == NVML_ERROR_INSUFFICIENT_SIZE; tries++) {
        count += 64; /* More processes may start between the calls. */
        entries = xrealloc(entries, count * size);
        result = query(handle, &count, (nvmlProcessInfo_t *)entries);
    }
    /* A process may be in two lists. Within one, a pid repeats only if it stands for several. */
    size_t earlier = json_array_size(processes);
    for (unsigned i = 0; result == NVML_SUCCESS && i < count; i++) {
        const nvmlProcessInfo_t *entry = (const nvmlProcessInfo_t *)(entries + i * size);
        if (!is_listed(processes, earlier, entry->pid))
            json_array_append_new(processes, describe_process(entry, compute, request));
    }
    free(entries);
    return result == NVML_SUCCESS;
}

static json_t *list_processes(const struct driver *driver, nvmlDevice_t handle,
                              const json_t *request)
{
    json_t *processes = json_array();
    if (!add_processes(processes, driver, handle, driver->nvmlDeviceGetComputeRunningProcesses_v3,
                       driver->nvmlDeviceGetComputeRunningProcesses_v2, true, request)) {
        json_decref(processes);
        return NULL;
    }
    add_processes(processes, driver, handle, driver->nvmlDeviceGetMPSComputeRunningProcesses_v3,
                  driver->nvmlDeviceGetMPSComputeRunningProcesses_v2, true, request);
    add_processes(processes, driver, handle, driver->nvmlDeviceGetGraphicsRunningProcesses_v3,
                  driver->nvmlDeviceGetGraphicsRunningProcesses_v2, false, request);
    return processes;
}

/* In a container the server's name cannot be read, so it is recognized by its size. */
static bool has_mps_server(const json_t *processes)
{
    for (size_t i = 0; i < json_array_size(processes); i++) {
        const json_t *process = json_array_get(processes, i);
        bool small =
            get(process, "bytes") && (uint64_t)get_int(process, "bytes") <= LARGEST_MPS_SERVER;
        if (get_bool(process, "compute") && !get(process, "keeper") &&
            (small || streq(get_text(process, "name"), "nvidia-cuda-mps")))
            return true;
    }
    return false;
}

/* A GPU that is a NUMA node counts freed pages as used, so its processes are summed instead. */
static uint64_t in_use(const struct driver *driver, nvmlDevice_t handle, const json_t *processes,
                       uint64_t reported)
{
    uint64_t listed = 0;
    if (!processes || NVML(driver, nvmlDeviceGetNumaNodeId, handle, &(unsigned){0}) != NVML_SUCCESS)
        return reported;
    for (size_t i = 0; i < json_array_size(processes); i++) {
        if (!get(json_array_get(processes, i), "bytes"))
            return reported;
        listed += get_int(json_array_get(processes, i), "bytes");
    }
    return MIN(listed, reported);
}

/* `used` is derived from `free`, the only figure that means the same in every driver. */
static nvmlReturn_t read_memory(const struct driver *driver, nvmlDevice_t handle,
                                nvmlMemory_v2_t *memory)
{
    *memory = (nvmlMemory_v2_t){.version = nvmlMemory_v2};
    if (NVML(driver, nvmlDeviceGetMemoryInfo_v2, handle, memory) != NVML_SUCCESS) {
        nvmlMemory_t old;
        nvmlReturn_t result = NVML(driver, nvmlDeviceGetMemoryInfo, handle, &old);
        if (result != NVML_SUCCESS)
            return result;
        *memory = (nvmlMemory_v2_t){.total = old.total, .free = old.free};
    }
    memory->used = memory->total - MIN(memory->total, memory->reserved + memory->free);
    return NVML_SUCCESS;
}

/* Returns the problem and its cure if the result shows that a GPU is unusable, or else NULL. */
static const char *gpu_problem(nvmlReturn_t result)
{
    switch (result) {
    case NVML_ERROR_GPU_IS_LOST:
        return "it is lost: it has fallen off the bus; reboot the machine";
    case NVML_ERROR_RESET_REQUIRED:
        return "it needs a reset; have root run 'nvidia-smi -r', or reboot";
    default:
        return NULL;
    }
}

static const char *explain_failure(nvmlReturn_t failure)
{
    if (gpu_problem(failure))
        return gpu_problem(failure);
    if (failure == NVML_ERROR_NOT_FOUND)
        return "MIG is on, but it has no slices; have root create some, or turn MIG off";
    return "the driver cannot open it; see what nvidia-smi and dmesg say";
}

static json_t *sample_gpu(const struct inventory *inventory, const struct driver *driver, int g,
                          const json_t *request)
{
    nvmlDevice_t handle = inventory->handles[g];
    json_t *json = json_object();
    put_text(json, "uuid", inventory->gpus[g].uuid);
    if (!handle) {
        put_bool(json, "denied", inventory->failures[g] == NVML_ERROR_NO_PERMISSION);
        put_text(json, "problem", explain_failure(inventory->failures[g]));
        return json;
    }

    /* The lesser of two readings leaves out a process that ends while the list is read. */
    nvmlMemory_v2_t before, after;
    nvmlReturn_t memory = read_memory(driver, handle, &before);
    put(json, "processes", list_processes(driver, handle, request));
    if (memory == NVML_SUCCESS && (memory = read_memory(driver, handle, &after)) == NVML_SUCCESS) {
        put_int(json, "used",
                in_use(driver, handle, get(json, "processes"), MIN(before.used, after.used)));
        put_int(json, "reserved", after.reserved);
    }
    nvmlUtilization_t rates;
    if (NVML(driver, nvmlDeviceGetUtilizationRates, handle, &rates) == NVML_SUCCESS)
        put_int(json, "utilization", rates.gpu);
    nvmlComputeMode_t mode = NVML_COMPUTEMODE_DEFAULT;
    nvmlReturn_t asked = NVML(driver, nvmlDeviceGetComputeMode, inventory->cards[g], &mode);
    put_bool(json, "exclusive",
             mode == NVML_COMPUTEMODE_EXCLUSIVE_PROCESS ||
                 mode == NVML_COMPUTEMODE_EXCLUSIVE_THREAD);
    put_bool(json, "mps_server", has_mps_server(get(json, "processes")));
    if (mode == NVML_COMPUTEMODE_PROHIBITED)
        put_text(json, "problem",
                 "its compute mode is prohibited; have root run 'nvidia-smi -c 0'");
    else
        put_text(json, "problem", gpu_problem(gpu_problem(memory) ? memory : asked));
    return json;
}

/* Most Xid errors are the running program's fault. These mean that the hardware is failing. */
static bool is_hardware_fault(unsigned long long xid)
{
    return xid == 48 || xid == 79 || xid == 95;
}

json_t *sample_gpus(const struct inventory *inventory, const struct driver *driver,
                    const json_t *request)
{
    json_t *gpus = json_array();
    for (int g = 0; g < inventory->count; g++)
        json_array_append_new(gpus, sample_gpu(inventory, driver, g, request));

    nvmlEventData_t event;
    for (int seen = 0; seen < 256 && driver->events &&
                       NVML(driver, nvmlEventSetWait_v2, driver->events, &event, 0) == NVML_SUCCESS;
         seen++)
        for (int g = 0; g < inventory->count; g++)
            if (inventory->cards[g] == event.device && is_hardware_fault(event.eventData))
                put_int(json_array_get(gpus, g), "xid", event.eventData);
    return gpus;
}
