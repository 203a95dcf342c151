#include "selftest/job/nvml.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "driver/nvml.h"

enum { MAX_PROCESSES = 256 };

#define FIND(library, name) ((__typeof__(name) *)dlsym(library, #name))
#define NVML(library, name, ...)                                                                   \
    (FIND(library, name) && FIND(library, name)(__VA_ARGS__) == NVML_SUCCESS)

/* Returns "ours" if NVML lists this pid, "foreign" if it lists only others, or "unlisted". */
static const char *how_listed(void *library, nvmlDevice_t device)
{
    nvmlProcessInfo_t processes[MAX_PROCESSES];
    unsigned count = MAX_PROCESSES;
    if (!NVML(library, nvmlDeviceGetComputeRunningProcesses_v2, device, &count, processes))
        count = 0;
    for (unsigned i = 0; i < count; i++)
        if (processes[i].pid == (unsigned)getpid())
            return "ours";
    return count ? "foreign" : "unlisted";
}

void describe_nvml(json_t *answer)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    const char *uuid = getenv("BERTH_GPU_UUIDS");
    nvmlDevice_t device;
    nvmlMemory_t memory;
    if (!library || !uuid || !NVML(library, nvmlInitWithFlags, 0))
        return;
    if (NVML(library, nvmlDeviceGetHandleByUUID, uuid, &device)) {
        put_text(answer, "pids", how_listed(library, device));
        if (NVML(library, nvmlDeviceGetMemoryInfo, device, &memory))
            put_int(answer, "nvml_total", memory.total);
    }
    FIND(library, nvmlShutdown)();
}
