/* Lists the GPUs and how they are connected, which rarely changes between samples. */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "base/text.h"
#include "driver/cuda.h"
#include "machine/probe.h"
#include "machine/topology.h"

/* One NVLink counts for more than any PCIe path. */
#define NVLINK_CLOSENESS 100

static nvmlReturn_t identify(const struct driver *driver, nvmlDevice_t handle, struct gpu *gpu)
{
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    nvmlReturn_t result = NVML(driver, nvmlDeviceGetUUID, handle, uuid, sizeof uuid);
    if (result != NVML_SUCCESS)
        return result;
    copy_text(gpu->uuid, sizeof gpu->uuid, uuid);
    if (NVML(driver, nvmlDeviceGetName, handle, gpu->name, sizeof gpu->name) != NVML_SUCCESS)
        copy_text(gpu->name, sizeof gpu->name, "unknown");
    nvmlMemory_t memory;
    result = NVML(driver, nvmlDeviceGetMemoryInfo, handle, &memory);
    gpu->total = result == NVML_SUCCESS ? memory.total : 0;
    return NVML_SUCCESS;
}

static void add(struct inventory *list, const struct gpu *gpu, nvmlDevice_t handle,
                nvmlDevice_t card, nvmlReturn_t failure)
{
    if (list->count == MAX_GPUS)
        return;
    list->gpus[list->count] = *gpu;
    list->handles[list->count] = handle;
    list->cards[list->count] = card;
    list->failures[list->count++] = failure;
}

/* Returns whether MIG is on. The card's slices are then listed in its place. */
static bool add_slices(struct inventory *list, const struct driver *driver, const struct gpu *card,
                       nvmlDevice_t card_handle)
{
    unsigned mode, pending, most = 0;
    if (NVML(driver, nvmlDeviceGetMigMode, card_handle, &mode, &pending) != NVML_SUCCESS ||
        mode != NVML_DEVICE_MIG_ENABLE)
        return false;
    NVML(driver, nvmlDeviceGetMaxMigDeviceCount, card_handle, &most);
    int found = 0;
    for (unsigned slot = 0; slot < most; slot++) {
        struct gpu slice = *card;
        nvmlDevice_t handle;
        unsigned instance = 0, compute = 0;
        if (NVML(driver, nvmlDeviceGetMigDeviceHandleByIndex, card_handle, slot, &handle) ||
            identify(driver, handle, &slice))
            continue;
        NVML(driver, nvmlDeviceGetGpuInstanceId, handle, &instance);
        NVML(driver, nvmlDeviceGetComputeInstanceId, handle, &compute);
        slice.slice = found++;
        slice.gpu_instance = instance;
        slice.compute_instance = compute;
        add(list, &slice, handle, card_handle, NVML_SUCCESS);
    }
    if (!found)
        add(list, card, NULL, NULL, NVML_ERROR_NOT_FOUND);
    return true;
}

static void add_card(struct inventory *list, const struct inventory *old,
                     const struct driver *driver, int index)
{
    struct gpu card = {.index = index, .slice = UNKNOWN, .minor = UNKNOWN, .cuda_rank = index};
    nvmlDevice_t handle = NULL;
    nvmlReturn_t result = NVML(driver, nvmlDeviceGetHandleByIndex_v2, index, &handle);
    if (result == NVML_SUCCESS)
        result = identify(driver, handle, &card);
    if (result != NVML_SUCCESS) {
        /* A card that has stopped answering keeps the identity that it had. */
        int before = list->count;
        for (int g = 0; g < old->count; g++)
            if (old->gpus[g].index == index)
                add(list, &old->gpus[g], NULL, NULL, result);
        snprintf(card.uuid, sizeof card.uuid, "unknown-%d", index);
        copy_text(card.name, sizeof card.name, "unknown");
        if (list->count == before)
            add(list, &card, NULL, NULL, result);
        return;
    }
    nvmlPciInfo_t pci;
    unsigned minor;
    copy_text(card.card_uuid, sizeof card.card_uuid, card.uuid);
    if (NVML(driver, nvmlDeviceGetPciInfo_v3, handle, &pci) == NVML_SUCCESS)
        copy_text(card.bus, sizeof card.bus, pci.busId);
    if (NVML(driver, nvmlDeviceGetMinorNumber, handle, &minor) == NVML_SUCCESS)
        card.minor = minor;
    if (!add_slices(list, driver, &card, handle))
        add(list, &card, handle, handle, NVML_SUCCESS);
}

/* Adds a GPU's direct links to its closeness, and returns how many more lead to a switch. */
static int follow_links(struct inventory *list, const struct driver *driver, int g)
{
    int to_switch = 0;
    for (unsigned link = 0; list->cards[g] && link < NVML_NVLINK_MAX_LINKS; link++) {
        nvmlEnableState_t state;
        nvmlIntNvLinkDeviceType_t type;
        nvmlPciInfo_t far;
        if (NVML(driver, nvmlDeviceGetNvLinkState, list->cards[g], link, &state) ||
            state != NVML_FEATURE_ENABLED)
            continue;
        if (!NVML(driver, nvmlDeviceGetNvLinkRemoteDeviceType, list->cards[g], link, &type) &&
            type == NVML_NVLINK_DEVICE_TYPE_SWITCH)
            to_switch++;
        else if (!NVML(driver, nvmlDeviceGetNvLinkRemotePciInfo_v2, list->cards[g], link, &far))
            for (int other = 0; other < list->count; other++)
                if (strcasecmp(list->gpus[other].bus, far.busId) == 0)
                    list->gpus[g].closeness[list->gpus[other].index] += NVLINK_CLOSENESS;
    }
    return to_switch;
}

static void measure_closeness(struct inventory *list, const struct driver *driver)
{
    int to_switch[MAX_GPUS];
    for (int g = 0; g < list->count; g++) {
        memset(list->gpus[g].closeness, 0, sizeof list->gpus[g].closeness);
        to_switch[g] = follow_links(list, driver, g);
    }
    for (int a = 0; a < list->count; a++)
        for (int b = 0; b < list->count; b++) {
            nvmlGpuTopologyLevel_t level;
            if (!list->cards[a] || !list->cards[b] || list->cards[a] == list->cards[b])
                continue;
            if (NVML(driver, nvmlDeviceGetTopologyCommonAncestor, list->cards[a], list->cards[b],
                     &level))
                level = NVML_TOPOLOGY_SYSTEM;
            bool same_socket = CPU_EQUAL(&list->gpus[a].near_cpus[0], &list->gpus[b].near_cpus[0]);
            list->gpus[a].closeness[list->gpus[b].index] +=
                NVLINK_CLOSENESS * MIN(to_switch[a], to_switch[b]) + NVML_TOPOLOGY_SYSTEM -
                MIN(level, NVML_TOPOLOGY_SYSTEM) + same_socket;
        }
}

static void find_near_cpus(struct inventory *list, const struct driver *driver)
{
    struct topology *topology = topology_create(NULL);
    for (int g = 0; g < list->count; g++) {
        cpu_set_t mask = {0};
        if (list->cards[g] && NVML(driver, nvmlDeviceGetCpuAffinity, list->cards[g],
                                   sizeof mask / sizeof(long), (unsigned long *)&mask))
            CPU_ZERO(&mask);
        topology_place(topology, &list->gpus[g], &mask);
    }
    topology_destroy(topology);
}

/* Writes the bus id of each device in CUDA's default order, each in a field of 32 bytes. */
static void report_cuda_order(int fd)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    __typeof__(cuInit) *init;
    __typeof__(cuDeviceGetPCIBusId) *bus_of;
    if (!library || !(*(void **)&init = dlsym(library, "cuInit")) ||
        !(*(void **)&bus_of = dlsym(library, "cuDeviceGetPCIBusId")) || init(0) != CUDA_SUCCESS)
        return;
    char bus[32] = "";
    for (int device = 0; device < MAX_GPUS && bus_of(bus, sizeof bus, device) == CUDA_SUCCESS;
         device++)
        write_all(fd, bus, sizeof bus);
}

/* CUDA writes a domain with four digits and NVML with eight, and they differ in case. */
static bool same_bus(const char *a, const char *b)
{
    return strcasecmp(a + strspn(a, "0"), b + strspn(b, "0")) == 0;
}

/* Only CUDA knows how it ranks two models. A child process asks, so that the probe stays small. */
static void rank_mixed_cards(struct inventory *list)
{
    bool mixed = false;
    for (int g = 0; g < list->count; g++) {
        if (!list->cards[g] || list->gpus[g].slice != UNKNOWN)
            return;
        mixed |= !streq(list->gpus[g].name, list->gpus[0].name);
    }
    int ends[2];
    if (!mixed || pipe(ends) < 0)
        return;
    pid_t child = fork();
    if (child == 0) {
        report_cuda_order(ends[1]);
        _exit(0);
    }
    close(ends[1]);
    struct buffer order = {0};
    read_all(ends[0], "CUDA's order", MIB, &order, NULL);
    close(ends[0]);
    if (child > 0)
        waitpid(child, NULL, 0);
    size_t field = sizeof list->gpus[0].bus;
    for (int rank = 0; order.length == list->count * field && rank < list->count; rank++)
        for (int g = 0; g < list->count; g++)
            if (same_bus(list->gpus[g].bus, order.data + rank * field))
                list->gpus[g].cuda_rank = rank;
    buffer_free(&order);
}

bool inventory_refresh(struct inventory *inventory, const struct driver *driver)
{
    struct inventory *list = xcalloc(1, sizeof *list);
    unsigned cards = 0;
    NVML(driver, nvmlDeviceGetCount_v2, &cards);
    for (unsigned index = 0; index < MIN(cards, MAX_GPUS); index++)
        add_card(list, inventory, driver, index);

    bool changed = list->count != inventory->count;
    for (int g = 0; !changed && g < list->count; g++)
        changed = !streq(list->gpus[g].uuid, inventory->gpus[g].uuid) ||
                  list->gpus[g].total != inventory->gpus[g].total ||
                  list->failures[g] != inventory->failures[g];
    if (changed) {
        find_near_cpus(list, driver);
        measure_closeness(list, driver);
        rank_mixed_cards(list);
        for (int g = 0; driver->events && g < list->count; g++)
            if (list->cards[g])
                NVML(driver, nvmlDeviceRegisterEvents, list->cards[g],
                     nvmlEventTypeXidCriticalError, driver->events);
        *inventory = *list;
    }
    free(list);
    return changed;
}
