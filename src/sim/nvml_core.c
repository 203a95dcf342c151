/* Starts and stops the simulated NVML, and checks the arguments of each call. */
#include "sim/nvml_core.h"

#include <stdio.h>
#include <string.h>

static struct nvmlDevice_st handles[MAX_CARDS][MAX_SLICES + 1];
static int users;

int berth_sim_check(const char *spec, char *message, size_t size)
{
    static struct spec scratch;
    SIM_STATE_LOCKED();
    return spec_parse(&scratch, spec, message, size);
}

static bool driver_hangs(void)
{
    SIM_STATE_LOCKED();
    if (sim_state.card_count)
        sim_state_refresh();
    return sim_state.hang;
}

void nvml_await_driver(void)
{
    while (driver_hangs())
        sleep_until(monotonic_now() + 10 * MILLISECOND);
}

nvmlReturn_t nvml_check(bool arguments_valid)
{
    if (!users)
        return NVML_ERROR_UNINITIALIZED;
    return arguments_valid ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvml_check_device(nvmlDevice_t device, enum query query, bool arguments_valid)
{
    bool is_handle = (uintptr_t)device - (uintptr_t)handles < sizeof handles;
    if (!users || !is_handle || !arguments_valid)
        return nvml_check(false);
    if (nvml_card(device)->lost)
        return NVML_ERROR_GPU_IS_LOST;
    if (device->unit.slice >= nvml_card(device)->slice_count)
        return NVML_ERROR_INVALID_ARGUMENT;
    return sim_state.unsupported & query ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlDevice_t nvml_handle(struct unit unit)
{
    nvmlDevice_t device = &handles[unit.card][unit.slice + 1];
    device->unit = unit;
    return device;
}

const struct card *nvml_card(nvmlDevice_t device)
{
    return &sim_state.cards[device->unit.card];
}

bool nvml_is_sliced(nvmlDevice_t device)
{
    return device->unit.slice == WHOLE && nvml_card(device)->slice_count;
}

nvmlPciInfo_t nvml_pci_info(struct bus_id bus)
{
    nvmlPciInfo_t pci = {.domain = bus.domain, .bus = bus.bus, .device = bus.device};
    pci.pciDeviceId = 0x51b010de;
    snprintf(pci.busId, sizeof pci.busId, "%08X:%02X:%02X.0", bus.domain, bus.bus, bus.device);
    memcpy(pci.busIdLegacy, pci.busId + 4, sizeof pci.busIdLegacy);
    return pci;
}

nvmlReturn_t nvml_copy_text(char *to, unsigned length, const char *text)
{
    if (strlen(text) >= length)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    memcpy(to, text, strlen(text) + 1);
    return NVML_SUCCESS;
}

static bool open_sim_state(void)
{
    SIM_STATE_LOCKED();
    return sim_state_open() && gpu_time_open();
}

nvmlReturn_t nvmlInit_v2(void)
{
    if (!open_sim_state())
        return NVML_ERROR_DRIVER_NOT_LOADED;
    NVML_CALL(sim_state.init_error);
    users++;
    return NVML_SUCCESS;
}
SAME_AS(nvmlInit, nvmlInit_v2);

nvmlReturn_t nvmlInitWithFlags(unsigned int flags)
{
    (void)flags;
    return nvmlInit_v2();
}

nvmlReturn_t nvmlShutdown(void)
{
    NVML_CALL(nvml_check(true));
    users--;
    return NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    static const char *const texts[] = {
        [NVML_SUCCESS] = "Success",
        [NVML_ERROR_UNINITIALIZED] = "Uninitialized",
        [NVML_ERROR_INVALID_ARGUMENT] = "Invalid Argument",
        [NVML_ERROR_NOT_SUPPORTED] = "Not Supported",
        [NVML_ERROR_NO_PERMISSION] = "Insufficient Permissions",
        [NVML_ERROR_NOT_FOUND] = "Not Found",
        [NVML_ERROR_INSUFFICIENT_SIZE] = "Insufficient Size",
        [NVML_ERROR_DRIVER_NOT_LOADED] = "Driver Not Loaded",
        [NVML_ERROR_TIMEOUT] = "Timeout",
        [NVML_ERROR_GPU_IS_LOST] = "GPU is lost",
        [NVML_ERROR_OPERATING_SYSTEM] = "GPU access blocked by the operating system",
        [NVML_ERROR_LIB_RM_VERSION_MISMATCH] = "Driver/library version mismatch",
        [NVML_ERROR_ARGUMENT_VERSION_MISMATCH] = "Argument version mismatch",
    };
    return (unsigned)result < COUNT_OF(texts) && texts[result] ? texts[result] : "Unknown Error";
}

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned int length)
{
    NVML_CALL(nvml_check(version));
    return nvml_copy_text(version, length, "620.0.0");
}

nvmlReturn_t nvmlSystemGetNVMLVersion(char *version, unsigned int length)
{
    NVML_CALL(nvml_check(version));
    return nvml_copy_text(version, length, "13.620.0.0");
}

nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *version)
{
    NVML_CALL(nvml_check(version));
    *version = DRIVER_CUDA_VERSION;
    return NVML_SUCCESS;
}
SAME_AS(nvmlSystemGetCudaDriverVersion_v2, nvmlSystemGetCudaDriverVersion);
