/* Caps the GPU memory of a worker that another scheduler placed. It needs no daemon or keeper. */
#include <dlfcn.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/process.h"
#include "client/worker.h"
#include "driver/nvml.h"

#define NVML(library, name) ((__typeof__(name) *)(uintptr_t)dlsym(library, #name))

/*
 * The driver reserves part of a GPU's memory, so two halves of the total do not fit. Each GPU whose
 * reserve NVML reports therefore gets a limit of its own. Returns the number of such GPUs.
 */
static size_t divide_gpus(double fraction, struct ledger_terms *terms, size_t room)
{
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!nvml || !NVML(nvml, nvmlDeviceGetMemoryInfo_v2) ||
        NVML(nvml, nvmlInit_v2)() != NVML_SUCCESS)
        return 0;
    unsigned gpu_count = 0;
    size_t count = 0;
    NVML(nvml, nvmlDeviceGetCount_v2)(&gpu_count);
    for (unsigned i = 0; i < gpu_count && count < room; i++) {
        nvmlDevice_t device;
        nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
        struct ledger_terms own = {.mode = LEDGER_FIXED};
        if (NVML(nvml, nvmlDeviceGetHandleByIndex_v2)(i, &device) != NVML_SUCCESS ||
            NVML(nvml, nvmlDeviceGetUUID)(device, own.uuid, sizeof own.uuid) != NVML_SUCCESS ||
            NVML(nvml, nvmlDeviceGetMemoryInfo_v2)(device, &memory) != NVML_SUCCESS)
            continue;
        own.limit = fraction * (memory.total - memory.reserved);
        terms[count++] = own;
    }
    NVML(nvml, nvmlShutdown)();
    return count;
}

/* These workers end by SIGKILL, so the file is unlinked at once and cannot be left behind. */
char *berth_private_cap(double fraction)
{
    char *path = xasprintf("/dev/shm/berth-%" PRIx64 ".ledger", unique_bits());
    struct ledger *ledger = ledger_create(path);
    int fd = ledger ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (ledger)
        unlink(path);
    free(path);
    if (fd >= 0) {
        struct ledger_terms terms[LEDGER_MAX_GPUS] = {{.mode = LEDGER_FIXED, .fraction = fraction}};
        ledger_reset(ledger, terms, 1 + divide_gpus(fraction, terms + 1, LENGTH(terms) - 1));
    }
    ledger_close(ledger);
    return fd < 0 ? NULL : xasprintf("/proc/%d/fd/%d", getpid(), fd);
}
