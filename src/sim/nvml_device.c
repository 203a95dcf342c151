/* Finds and describes cards and MIG slices in the simulated NVML. */
#include <strings.h>

#include "sim/nvml_core.h"

/* Returns the number of visible cards before this one, which is its NVML index. */
static unsigned visible_before(int card)
{
    unsigned count = 0;
    while (card--)
        count += !sim_state.cards[card].hidden;
    return count;
}

static nvmlReturn_t open_unit(struct unit unit, nvmlDevice_t *device)
{
    if (sim_state.cards[unit.card].denied)
        return NVML_ERROR_NO_PERMISSION;
    if (sim_state.cards[unit.card].lost)
        return NVML_ERROR_GPU_IS_LOST;
    *device = nvml_handle(unit);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned int *count)
{
    NVML_CALL(nvml_check(count));
    *count = visible_before(sim_state.card_count);
    return NVML_SUCCESS;
}
SAME_AS(nvmlDeviceGetCount, nvmlDeviceGetCount_v2);

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned int index, nvmlDevice_t *device)
{
    NVML_CALL(nvml_check(device));
    for (int i = 0; i < sim_state.card_count; i++)
        if (!sim_state.cards[i].hidden && visible_before(i) == index)
            return open_unit((struct unit){i, WHOLE}, device);
    return NVML_ERROR_INVALID_ARGUMENT;
}
SAME_AS(nvmlDeviceGetHandleByIndex, nvmlDeviceGetHandleByIndex_v2);

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    NVML_CALL(nvml_check(uuid && device));
    for (int i = 0; i < sim_state.card_count; i++)
        if (sim_state.cards[i].lost && !sim_state.cards[i].hidden)
            return NVML_ERROR_GPU_IS_LOST; /* the real search also fails if any card is lost */
    for (int i = 0; i < sim_state.card_count; i++)
        for (struct unit unit = {i, WHOLE}; unit.slice < sim_state.cards[i].slice_count;
             unit.slice++)
            if (!sim_state.cards[i].hidden &&
                strcasecmp(unit_uuid(&sim_state, unit).text, uuid) == 0)
                return open_unit(unit, device);
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, nvmlDevice_t *device)
{
    NVML_CALL(nvml_check(bus_id && device));
    for (int i = 0; i < sim_state.card_count; i++) {
        nvmlPciInfo_t pci = nvml_pci_info(sim_state.cards[i].bus);
        if (!sim_state.cards[i].hidden &&
            (strcasecmp(bus_id, pci.busId) == 0 || strcasecmp(bus_id, pci.busIdLegacy) == 0))
            return open_unit((struct unit){i, WHOLE}, device);
    }
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned int *index)
{
    NVML_CALL(nvml_check_device(device, 0, index));
    struct unit unit = device->unit;
    *index = unit.slice == WHOLE ? visible_before(unit.card) : (unsigned)unit.slice;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned int length)
{
    NVML_CALL(nvml_check_device(device, 0, uuid));
    return nvml_copy_text(uuid, length, unit_uuid(&sim_state, device->unit).text);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned int length)
{
    NVML_CALL(nvml_check_device(device, 0, name));
    char text[NVML_DEVICE_NAME_V2_BUFFER_SIZE];
    unit_name(&sim_state, device->unit, text, sizeof text);
    return nvml_copy_text(name, length, text);
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned int *number)
{
    NVML_CALL(nvml_check_device(device, 0, number));
    *number = device->unit.card;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    NVML_CALL(nvml_check_device(device, 0, pci));
    *pci = nvml_pci_info(nvml_card(device)->bus);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor)
{
    NVML_CALL(nvml_check_device(device, 0, major && minor));
    *major = sim_state.capability_major;
    *minor = sim_state.capability_minor;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNumaNodeId(nvmlDevice_t device, unsigned int *node)
{
    NVML_CALL(nvml_check_device(device, 0, node));
    if (!nvml_card(device)->numa_node)
        return NVML_ERROR_NOT_SUPPORTED;
    *node = 1 + device->unit.card;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, nvmlComputeMode_t *mode)
{
    NVML_CALL(nvml_check_device(device, 0, mode));
    *mode = nvml_card(device)->mode;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned int *current, unsigned int *pending)
{
    NVML_CALL(nvml_check_device(device, 0, current && pending));
    if (!nvml_is_sliced(device))
        return NVML_ERROR_NOT_SUPPORTED;
    *current = *pending = NVML_DEVICE_MIG_ENABLE;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned int *count)
{
    NVML_CALL(nvml_check_device(device, 0, count));
    *count = nvml_is_sliced(device) ? MAX_SLICES : 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned int index,
                                                 nvmlDevice_t *slice)
{
    NVML_CALL(nvml_check_device(device, 0, slice && index < MAX_SLICES));
    if (!nvml_is_sliced(device))
        return NVML_ERROR_NOT_SUPPORTED;
    if ((int)index >= nvml_card(device)->slice_count)
        return NVML_ERROR_NOT_FOUND;
    return open_unit((struct unit){device->unit.card, index}, slice);
}

nvmlReturn_t nvmlDeviceGetDeviceHandleFromMigDeviceHandle(nvmlDevice_t slice, nvmlDevice_t *device)
{
    NVML_CALL(nvml_check_device(slice, 0, device));
    if (slice->unit.slice == WHOLE)
        return NVML_ERROR_INVALID_ARGUMENT;
    return open_unit((struct unit){slice->unit.card, WHOLE}, device);
}

nvmlReturn_t nvmlDeviceIsMigDeviceHandle(nvmlDevice_t device, unsigned int *is_slice)
{
    NVML_CALL(nvml_check_device(device, 0, is_slice));
    *is_slice = device->unit.slice != WHOLE;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned int *id)
{
    NVML_CALL(nvml_check_device(device, 0, id));
    if (device->unit.slice == WHOLE)
        return NVML_ERROR_NOT_SUPPORTED;
    *id = unit_gpu_instance(device->unit);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeInstanceId(nvmlDevice_t device, unsigned int *id)
{
    NVML_CALL(nvml_check_device(device, 0, id));
    if (device->unit.slice == WHOLE)
        return NVML_ERROR_NOT_SUPPORTED;
    *id = 0;
    return NVML_SUCCESS;
}
