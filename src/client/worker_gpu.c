/* Measures a GPU for a worker that another scheduler placed. It never starts CUDA. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/text.h"
#include "client/worker.h"

static void *nvml;
static void *(*look_up)(void *library, const char *name);

#define NVML(name) ((__typeof__(name) *)(uintptr_t)look_up(nvml, #name))

/*
 * The guard's dlsym() would give functions that report the worker's share as the whole GPU, so this
 * uses libc's. NVML stays initialised, because that is slow and a reused worker asks for each task.
 */
static void open_nvml(void)
{
    void *libdl = dlopen("libdl.so.2", RTLD_NOW | RTLD_LOCAL);
    if (!libdl || !(*(void **)&look_up = dlsym(libdl, "dlsym")))
        return;
    nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (nvml && (!NVML(nvmlInit_v2) || NVML(nvmlInit_v2)() != NVML_SUCCESS))
        nvml = NULL;
}

/* CUDA skips the GPUs that it cannot open, and by default puts the faster models first. */
static nvmlDevice_t find_by_ordinal(long ordinal)
{
    const char *order = getenv("CUDA_DEVICE_ORDER");
    bool by_bus = order && streq(order, "PCI_BUS_ID");
    char first_model[NVML_DEVICE_NAME_V2_BUFFER_SIZE] = "", model[sizeof first_model] = "";
    nvmlDevice_t found = NULL, device;
    unsigned count = 0;
    NVML(nvmlDeviceGetCount_v2)(&count);
    for (unsigned i = 0; i < count; i++) {
        if (NVML(nvmlDeviceGetHandleByIndex_v2)(i, &device) != NVML_SUCCESS)
            continue;
        NVML(nvmlDeviceGetName)(device, model, sizeof model);
        if (!*first_model)
            copy_text(first_model, sizeof first_model, model);
        if (!by_bus && !streq(model, first_model))
            return NULL;
        if (ordinal-- == 0)
            found = device;
    }
    return found;
}

nvmlDevice_t berth_private_find_gpu(const char *name)
{
    static pthread_once_t opened = PTHREAD_ONCE_INIT;
    pthread_once(&opened, open_nvml);
    if (!nvml)
        return NULL;
    char *end;
    long ordinal = strtol(name, &end, 10);
    if (end != name)
        return find_by_ordinal(ordinal);
    nvmlDevice_t device;
    return NVML(nvmlDeviceGetHandleByUUID)(name, &device) == NVML_SUCCESS ? device : NULL;
}

bool berth_private_measure_gpu(nvmlDevice_t device, struct worker_gpu *gpu)
{
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    nvmlMemory_t old;
    if (NVML(nvmlDeviceGetUUID)(device, gpu->uuid, sizeof gpu->uuid) != NVML_SUCCESS)
        return false;
    if (!NVML(nvmlDeviceGetMemoryInfo_v2) ||
        NVML(nvmlDeviceGetMemoryInfo_v2)(device, &memory) != NVML_SUCCESS) {
        if (NVML(nvmlDeviceGetMemoryInfo)(device, &old) != NVML_SUCCESS)
            return false;
        memory = (nvmlMemory_v2_t){.total = old.total, .free = old.free};
    }
    gpu->capacity = memory.total - memory.reserved;
    gpu->free = memory.free;
    return true;
}

uint64_t berth_private_charged(const char *ledger_path, const char *uuid)
{
    struct ledger_account accounts[LEDGER_MAX_GPUS];
    struct ledger *ledger = ledger_open(ledger_path);
    size_t count = ledger ? ledger_read(ledger, accounts) : 0;
    ledger_close(ledger);
    for (size_t i = 0; i < count; i++)
        if (streq(accounts[i].uuid, uuid))
            return accounts[i].used;
    return 0;
}
