#include "guard/driver.h"

#include <dlfcn.h>

#include "guard/real_dlsym.h"

#define WRAPPED_SYMBOL(name, suffix, since) #name #suffix,
#define CALLED_SYMBOL(symbol) #symbol,

static const char *const symbols[FUNCTION_COUNT] = {WRAPPED_FUNCTIONS(WRAPPED_SYMBOL)
                                                        CALLED_FUNCTIONS(CALLED_SYMBOL)};

void *_Atomic real_functions[FUNCTION_COUNT];

static CUresult missing_from_cuda(void)
{
    return CUDA_ERROR_NOT_FOUND;
}

static nvmlReturn_t missing_from_nvml(void)
{
    return NVML_ERROR_FUNCTION_NOT_FOUND;
}

static bool is_nvml(const char *symbol)
{
    return symbol[0] == 'n';
}

/* The handle stays open, which keeps the pointers into the driver valid. */
void *find_in_driver(const char *symbol)
{
    static void *_Atomic handles[2];
    bool nvml = is_nvml(symbol);
    if (!handles[nvml])
        handles[nvml] =
            dlopen(nvml ? "libnvidia-ml.so.1" : "libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return handles[nvml] ? real_dlsym()(handles[nvml], symbol) : NULL;
}

void *find_next(const char *symbol)
{
    return real_dlsym()(RTLD_NEXT, symbol);
}

COLD void *find_real_function(enum function_id id)
{
    const char *symbol = symbols[id];
    void *own = find_in_driver(symbol), *next = find_next(symbol);
    dlerror();
    if (!next && !own)
        return is_nvml(symbol) ? (void *)missing_from_nvml : (void *)missing_from_cuda;
    real_functions[id] = next ? next : own;
    return real_functions[id];
}
