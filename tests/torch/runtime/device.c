/* Selects and describes devices. Of these calls, only cudaSetDevice makes a context. */
#include "driver.h"

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = 0;
    TRY(driver_start());
    return report(driver.cuDeviceGetCount(count));
}

cudaError_t cudaSetDevice(int device)
{
    return report(driver_select(device));
}

cudaError_t cudaGetDevice(int *device)
{
    CUcontext context;
    TRY(driver_start());
    TRY(driver.cuCtxGetCurrent(&context));
    *device = 0;
    return context ? report(driver.cuCtxGetDevice(device)) : cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device)
{
    TRY(driver_start());
    return report(driver.cuDeviceGetAttribute(value, (CUdevice_attribute)attr, device));
}

cudaError_t cudaDeviceGetPCIBusId(char *pciBusId, int len, int device)
{
    TRY(driver_start());
    return report(driver.cuDeviceGetPCIBusId(pciBusId, len, device));
}

cudaError_t cudaDeviceCanAccessPeer(int *canAccessPeer, int device, int peerDevice)
{
    *canAccessPeer = 0;
    return cudaSuccess;
}

static int attribute(int device, CUdevice_attribute which)
{
    int value = 0;
    driver.cuDeviceGetAttribute(&value, which, device);
    return value;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    TRY(driver_start());
#define GET(name) attribute(device, CU_DEVICE_ATTRIBUTE_##name)
    *prop = (struct cudaDeviceProp){
        .major = GET(COMPUTE_CAPABILITY_MAJOR),
        .minor = GET(COMPUTE_CAPABILITY_MINOR),
        .pciDomainID = GET(PCI_DOMAIN_ID),
        .pciBusID = GET(PCI_BUS_ID),
        .pciDeviceID = GET(PCI_DEVICE_ID),
        .multiProcessorCount = GET(MULTIPROCESSOR_COUNT),
        .warpSize = GET(WARP_SIZE),
        .maxThreadsDim = {GET(MAX_BLOCK_DIM_X), GET(MAX_BLOCK_DIM_Y), GET(MAX_BLOCK_DIM_Z)},
        .maxGridSize = {GET(MAX_GRID_DIM_X), GET(MAX_GRID_DIM_Y), GET(MAX_GRID_DIM_Z)},
        .maxThreadsPerBlock = GET(MAX_THREADS_PER_BLOCK),
        .maxThreadsPerMultiProcessor = GET(MAX_THREADS_PER_MULTIPROCESSOR),
        .maxBlocksPerMultiProcessor = GET(MAX_BLOCKS_PER_MULTIPROCESSOR),
        .regsPerBlock = GET(MAX_REGISTERS_PER_BLOCK),
        .regsPerMultiprocessor = GET(MAX_REGISTERS_PER_MULTIPROCESSOR),
        .sharedMemPerBlock = GET(MAX_SHARED_MEMORY_PER_BLOCK),
        .sharedMemPerBlockOptin = GET(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        .sharedMemPerMultiprocessor = GET(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
        .l2CacheSize = GET(L2_CACHE_SIZE),
        .unifiedAddressing = GET(UNIFIED_ADDRESSING),
        .managedMemory = GET(MANAGED_MEMORY),
        .memoryPoolsSupported = GET(MEMORY_POOLS_SUPPORTED),
    };
#undef GET
    TRY(driver.cuDeviceGetName(prop->name, sizeof prop->name, device));
    TRY(driver.cuDeviceGetUuid(&prop->uuid, device));
    return report(driver.cuDeviceTotalMem(&prop->totalGlobalMem, device));
}
