#include "gpu.h"

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static bool launches_are_hidden;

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

/* Looks up with the C library's dlsym(), and not the guard's. */
void *gpu_unguarded(const char *name)
{
    __typeof__(dlsym) *look_up =
        (__typeof__(look_up))dlsym(dlopen("libdl.so.2", RTLD_NOW), "dlsym");
    void *function = look_up ? look_up(dlopen("libcuda.so.1", RTLD_NOW), name) : NULL;
    if (!function)
        errx(1, "cannot reach %s behind the guard", name);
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

void gpu_hide_launches(void)
{
    launches_are_hidden = true;
}

/* Returns how long the kernel took. Only the launch and the wait are timed. */
static double spin(double seconds)
{
    static _Thread_local CUcontext loaded_in;
    static _Thread_local CUfunction kernel;
    static _Thread_local __typeof__(cuLaunchKernel) *launch;
    static _Thread_local __typeof__(cuCtxSynchronize) *synchronize;
    CUcontext context;
    MUST(cuCtxGetCurrent, &context);
    if (!launch || context != loaded_in) {
        CUmodule module;
        MUST(cuModuleLoadData, &module, spin_source);
        MUST(cuModuleGetFunction, &kernel, module, "spin");
        launch = launches_are_hidden ? gpu_unguarded("cuLaunchKernel") : CUDA(cuLaunchKernel);
        synchronize = CUDA(cuCtxSynchronize);
        loaded_in = context;
    }
    uint64_t length = seconds * 1e9;
    double start = now();
    gpu_must(launch(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&length}, NULL),
             "cuLaunchKernel");
    gpu_must(synchronize(), "cuCtxSynchronize");
    return now() - start;
}

/* A simulated wait that wakes late shortens the next one, so the kernels' times add up exactly. */
double gpu_step(double start, double seconds, int percent)
{
    double busy = seconds * percent / 100;
    double end = start + (percent > 0 ? spin(busy) : 0) + (seconds - busy);
    sleep_until(end);
    return end;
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
