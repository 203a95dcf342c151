/* A cap for a worker that another scheduler has placed: no daemon, no keeper and no file. */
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
 * Two halves of a card's total do not fit it, since the driver keeps a part. So each GPU whose
 * reserve NVML tells gets terms of its own. Returns how many did.
 */
static size_t divide_cards(double fraction, struct ledger_terms *terms, size_t room)
{
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!nvml || !NVML(nvml, nvmlDeviceGetMemoryInfo_v2) ||
        NVML(nvml, nvmlInit_v2)() != NVML_SUCCESS)
        return 0;
    unsigned cards = 0;
    size_t count = 0;
    NVML(nvml, nvmlDeviceGetCount_v2)(&cards);
    for (unsigned i = 0; i < cards && count < room; i++) {
        nvmlDevice_t card;
        nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
        struct ledger_terms own = {.mode = LEDGER_FIXED};
        if (NVML(nvml, nvmlDeviceGetHandleByIndex_v2)(i, &card) != NVML_SUCCESS ||
            NVML(nvml, nvmlDeviceGetUUID)(card, own.uuid, sizeof own.uuid) != NVML_SUCCESS ||
            NVML(nvml, nvmlDeviceGetMemoryInfo_v2)(card, &memory) != NVML_SUCCESS)
            continue;
        own.limit = fraction * (memory.total - memory.reserved);
        terms[count++] = own;
    }
    NVML(nvml, nvmlShutdown)();
    return count;
}

/* Such workers end by SIGKILL, so the file has no name to leave behind. */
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
        ledger_reset(ledger, terms, 1 + divide_cards(fraction, terms + 1, LENGTH(terms) - 1));
    }
    ledger_close(ledger);
    return fd < 0 ? NULL : xasprintf("/proc/%d/fd/%d", getpid(), fd);
}
