/* Starts the simulated CUDA driver, and describes its devices. */
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "driver/nvml.h"
#include "sim/cuda_core.h"

struct device devices[MAX_CARDS];
static int device_count;
static bool started;
static _Atomic CUresult start_result = CUDA_ERROR_NOT_INITIALIZED; /* some calls take no lock */

/* As with the real driver, a forked child cannot use CUDA if its parent has. */
static void disable_in_child(void)
{
    start_result = CUDA_ERROR_NOT_INITIALIZED;
}

/* A process that finds no MPS control daemon silently runs without MPS. */
static bool finds_mps(void)
{
    char path[PATH_MAX];
    const char *folder = getenv("CUDA_MPS_PIPE_DIRECTORY");
    snprintf(path, sizeof path, "%s/control", folder ? folder : "/tmp/nvidia-mps");
    return access(path, F_OK) == 0;
}

static CUresult start(void)
{
    if (!sim_state_open() || !gpu_time_open())
        return CUDA_ERROR_NO_DEVICE;
    if (sim_state.init_error == NVML_ERROR_LIB_RM_VERSION_MISMATCH)
        return CUDA_ERROR_SYSTEM_DRIVER_MISMATCH;
    struct unit visible[MAX_CARDS];
    device_count = sim_state.init_error ? 0 : list_visible(visible);
    for (int i = 0; i < device_count; i++)
        devices[i] =
            (struct device){.unit = visible[i],
                            .mps_client = sim_state.cards[visible[i].card].mps && finds_mps(),
                            .primary.device = &devices[i]};
    pthread_atfork(NULL, NULL, disable_in_child);
    return device_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuInit(unsigned int flags)
{
    CUDA_CALL(flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS);
    if (!started)
        start_result = start();
    started = true;
    return start_result;
}

CUresult cuda_check(bool arguments_valid)
{
    if (start_result)
        return CUDA_ERROR_NOT_INITIALIZED;
    return arguments_valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuda_check_device(CUdevice device, bool arguments_valid)
{
    CUresult problem = cuda_check(arguments_valid);
    return !problem && (device < 0 || device >= device_count) ? CUDA_ERROR_INVALID_DEVICE : problem;
}

CUresult device_allocate(struct device *device, uint64_t bytes)
{
    sim_state_refresh();
    if (sim_state.cards[device->unit.card].lost)
        return CUDA_ERROR_UNKNOWN;
    enum holding_kind kind = device->mps_client ? HOLDING_MPS_CLIENT : HOLDING_PLAIN;
    if (!device->holding && !(device->holding = holding_open(device->unit, kind)))
        return CUDA_ERROR_UNKNOWN;
    return holding_grow(device->holding, bytes) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

void device_free(struct device *device, uint64_t bytes)
{
    if (bytes)
        holding_shrink(device->holding, bytes);
}

CUresult cuDeviceGetCount(int *count)
{
    CUDA_CALL(cuda_check(count));
    *count = device_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    CUDA_CALL(cuda_check_device(ordinal, device));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device)
{
    CUDA_CALL(cuda_check_device(device, name && length > 0));
    unit_name(&sim_state, devices[device].unit, name, length);
    return CUDA_SUCCESS;
}

static CUuuid binary_uuid(struct unit unit)
{
    CUuuid binary;
    struct uuid uuid = unit_uuid(&sim_state, unit);
    const char *next = uuid.text + strlen("GPU");
    for (size_t i = 0; i < sizeof binary.bytes; i++, next += 2) {
        next += *next == '-';
        binary.bytes[i] = strtol((char[]){next[0], next[1], '\0'}, NULL, 16);
    }
    return binary;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    CUDA_CALL(cuda_check_device(device, uuid));
    *uuid = binary_uuid((struct unit){devices[device].unit.card, WHOLE});
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    CUDA_CALL(cuda_check_device(device, uuid));
    *uuid = binary_uuid(devices[device].unit);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *bus_id, int length, CUdevice device)
{
    CUDA_CALL(cuda_check_device(device, bus_id && length > 0));
    struct bus_id bus = sim_state.cards[devices[device].unit.card].bus;
    snprintf(bus_id, length, "%04X:%02X:%02X.0", bus.domain, bus.bus, bus.device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    CUDA_CALL(cuda_check_device(device, value && attribute > 0));
    const struct card *card = &sim_state.cards[devices[device].unit.card];
    const int values[] = {
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = 1024,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = 64,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT_MAX,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = 65535,
        [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = 65535,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = 48 << 10,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = 163 << 10,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 164 << 10,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK] = 65536,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 65536,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = 32,
        [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1410000,
        [CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE] = 1215000,
        [CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH] = 5120,
        [CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = 40 << 20,
        [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 108,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_MODE] = card->mode,
        [CU_DEVICE_ATTRIBUTE_PCI_BUS_ID] = card->bus.bus,
        [CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID] = card->bus.device,
        [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = true,
        [CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID] = card->bus.domain,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = sim_state.capability_major,
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR] = sim_state.capability_minor,
        [CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY] = true,
        [CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS] = true,
        [CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED] = true,
        [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED] = true,
    };
    *value = attribute < COUNT_OF(values) ? values[attribute] : 0;
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *total, CUdevice device)
{
    CUDA_CALL(cuda_check_device(device, total));
    *total = unit_total(&sim_state, devices[device].unit);
    return CUDA_SUCCESS;
}
