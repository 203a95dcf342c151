#include "gpu.h"

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define PERIOD 0.02

/* Waits for as many nanoseconds as it is given, on a real GPU as on a simulated one. */
static const char spin_source[] =
    ".version 6.0\n.target sm_50\n.address_size 64\n"
    ".visible .entry spin(.param .u64 length) {\n"
    "  .reg .u64 %end, %time; .reg .pred %early;\n"
    "  ld.param.u64 %end, [length];\n"
    "  mov.u64 %time, %globaltimer; add.u64 %end, %end, %time;\n"
    "again:\n"
    "  mov.u64 %time, %globaltimer; setp.lt.u64 %early, %time, %end;\n"
    "  @%early bra again;\n"
    "  ret;\n}\n";

void *gpu_function(const char *name)
{
    static void *_Atomic driver;
    if (!driver)
        driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver)
        errx(1, "%s", dlerror());
    void *function = dlsym(driver, name);
    if (!function)
        errx(1, "the driver has no %s", name);
    return function;
}

void gpu_must(CUresult result, const char *what)
{
    const char *text = NULL;
    if (result == CUDA_SUCCESS)
        return;
    CUDA(cuGetErrorString)(result, &text);
    errx(1, "%s: CUDA error %d: %s", what, result, text ? text : "unknown");
}

void gpu_use(CUdevice device)
{
    CUcontext context;
    MUST(cuInit, 0);
    MUST(cuDevicePrimaryCtxRetain, &context, device);
    MUST(cuCtxSetCurrent, context);
}

static void spin(double seconds)
{
    static _Thread_local CUcontext loaded_in;
    static _Thread_local CUfunction kernel;
    CUcontext context;
    MUST(cuCtxGetCurrent, &context);
    if (context != loaded_in) {
        CUmodule module;
        MUST(cuModuleLoadData, &module, spin_source);
        MUST(cuModuleGetFunction, &kernel, module, "spin");
        loaded_in = context;
    }
    uint64_t length = seconds * 1e9;
    MUST(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&length}, NULL);
    MUST(cuCtxSynchronize, );
}

void gpu_work(double start, double end, int percent)
{
    while (percent > 0 && start < end) {
        double length = end - start < PERIOD ? end - start : PERIOD;
        spin(length * percent / 100);
        sleep_until(start += length);
    }
    sleep_until(end);
}

double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

void sleep_until(double time)
{
    struct timespec until = {time, (time - (time_t)time) * 1e9};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}

const char *value_of(const char *argument, const char *name)
{
    size_t length = strlen(name);
    return strncmp(argument, name, length) == 0 && argument[length] == '=' ? argument + length + 1
                                                                           : NULL;
}

uint64_t parse_bytes(const char *text)
{
    static const char units[] = "KMGT";
    char *end;
    double value = strtod(text, &end);
    const char *unit = *end ? strchr(units, *end) : NULL;
    if (end == text || (*end && (!unit || end[1])))
        errx(2, "'%s' is not a size such as 8G", text);
    return unit ? value * (UINT64_C(1) << 10 * (unit - units + 1)) : value;
}
