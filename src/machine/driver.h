/* Opens NVML at run time. An old driver may lack any call but the first few. */
#pragma once

#include "base/error.h"
#include "driver/nvml.h"

#define DRIVER_CALLS(X)                                                                            \
    X(nvmlInit_v2)                                                                                 \
    X(nvmlSystemGetDriverVersion)                                                                  \
    X(nvmlDeviceGetCount_v2)                                                                       \
    X(nvmlDeviceGetHandleByIndex_v2)                                                               \
    X(nvmlDeviceGetUUID)                                                                           \
    X(nvmlDeviceGetName)                                                                           \
    X(nvmlDeviceGetMinorNumber)                                                                    \
    X(nvmlDeviceGetPciInfo_v3)                                                                     \
    X(nvmlDeviceGetComputeMode)                                                                    \
    X(nvmlDeviceGetMemoryInfo)                                                                     \
    X(nvmlDeviceGetMemoryInfo_v2)                                                                  \
    X(nvmlDeviceGetUtilizationRates)                                                               \
    X(nvmlDeviceGetComputeRunningProcesses_v2)                                                     \
    X(nvmlDeviceGetComputeRunningProcesses_v3)                                                     \
    X(nvmlDeviceGetGraphicsRunningProcesses_v2)                                                    \
    X(nvmlDeviceGetGraphicsRunningProcesses_v3)                                                    \
    X(nvmlDeviceGetMPSComputeRunningProcesses_v2)                                                  \
    X(nvmlDeviceGetMPSComputeRunningProcesses_v3)                                                  \
    X(nvmlDeviceGetMigMode)                                                                        \
    X(nvmlDeviceGetMaxMigDeviceCount)                                                              \
    X(nvmlDeviceGetMigDeviceHandleByIndex)                                                         \
    X(nvmlDeviceGetGpuInstanceId)                                                                  \
    X(nvmlDeviceGetComputeInstanceId)                                                              \
    X(nvmlDeviceGetNumaNodeId)                                                                     \
    X(nvmlDeviceGetCpuAffinity)                                                                    \
    X(nvmlDeviceGetTopologyCommonAncestor)                                                         \
    X(nvmlDeviceGetNvLinkState)                                                                    \
    X(nvmlDeviceGetNvLinkRemotePciInfo_v2)                                                         \
    X(nvmlDeviceGetNvLinkRemoteDeviceType)                                                         \
    X(nvmlEventSetCreate)                                                                          \
    X(nvmlDeviceRegisterEvents)                                                                    \
    X(nvmlEventSetWait_v2)

struct driver {
#define DRIVER_FIELD(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    DRIVER_CALLS(DRIVER_FIELD)
#undef DRIVER_FIELD
    unsigned process_size; /* The size of one entry in a process list. */
    bool installed;
    nvmlEventSet_t events;
};

#define NVML(driver, call, ...)                                                                    \
    ((driver)->call ? (driver)->call(__VA_ARGS__) : NVML_ERROR_FUNCTION_NOT_FOUND)

/* On failure, `installed` tells a broken driver from a missing one. */
int driver_open(struct driver *driver, struct error *err);
