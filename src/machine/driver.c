#include "machine/driver.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

static int explain_init(nvmlReturn_t result, struct error *err)
{
    switch (result) {
    case NVML_ERROR_DRIVER_NOT_LOADED:
        return fail(err, "the NVIDIA driver is installed, but its kernel module is not loaded; "
                         "reboot, or have root run 'modprobe nvidia'");
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH:
        return fail(err, "the NVIDIA library and kernel module differ in version (a mismatch, as "
                         "after an upgrade); reboot the machine");
    case NVML_ERROR_NO_PERMISSION:
    case NVML_ERROR_OPERATING_SYSTEM:
        return fail(err, "the system blocks access to the NVIDIA devices; ask Slurm or the "
                         "container for a GPU, or check the modes of /dev/nvidia*");
    default:
        return fail(err,
                    "the NVIDIA driver failed to start (NVML error %d); in a container, "
                    "recreate the container, and otherwise see what nvidia-smi says",
                    result);
    }
}

int driver_open(struct driver *driver, struct error *err)
{
    *driver = (struct driver){.process_size = sizeof(nvmlProcessInfo_t), .installed = true};
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (!library) {
        const char *cause = dlerror();
        if (!strstr(cause, "libnvidia-ml.so.1: cannot open shared object file: No such file"))
            return fail(err, "the NVIDIA library cannot be loaded (%s); reinstall the driver",
                        cause);
        if (access("/proc/driver/nvidia/gpus", F_OK) == 0 && access("/dev/nvidiactl", F_OK) == 0)
            return fail(err, "the NVIDIA kernel module is loaded, but libnvidia-ml.so.1 is "
                             "missing; install it, or add its folder to LD_LIBRARY_PATH");
        driver->installed = false;
        return fail(err, "no NVIDIA driver is installed");
    }
#define DRIVER_LOOKUP(name) *(void **)&driver->name = dlsym(library, #name);
    DRIVER_CALLS(DRIVER_LOOKUP)
#undef DRIVER_LOOKUP

    /* Driver 535.54, which these symbols identify, has longer entries under the same version. */
    if (dlsym(library, "nvmlDeviceGetConfComputeMemSizeInfo") &&
        !dlsym(library, "nvmlDeviceGetRunningProcessDetailList"))
        driver->process_size += 8;

    nvmlReturn_t result =
        driver->nvmlInit_v2 ? driver->nvmlInit_v2() : NVML_ERROR_FUNCTION_NOT_FOUND;
    if (result != NVML_SUCCESS)
        return explain_init(result, err);
    if (NVML(driver, nvmlEventSetCreate, &driver->events) != NVML_SUCCESS)
        driver->events = NULL;
    return 0;
}
