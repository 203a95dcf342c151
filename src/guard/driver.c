/*
 * Decides which lookups get a wrapper. Whatever route a program takes to a wrapped function, it
 * ends at the same wrapper. That calls the next definition in the loader's order, which may be a
 * library that the user preloads, or else the driver's.
 */
#include "guard/driver.h"

#include <dlfcn.h>
#include <string.h>

#include "guard/environment.h"
#include "guard/libraries.h"

#define WRAPPED_ROW(name, suffix, since) {#name #suffix, #name, (void *)name##suffix, since},
#define CALLED_ROW(symbol) {#symbol},

static const struct function {
    const char *symbol;
    const char *name;
    void *wrapper;
    int since;
} functions[FUNCTION_COUNT] = {WRAPPED_FUNCTIONS(WRAPPED_ROW) CALLED_FUNCTIONS(CALLED_ROW)};

void *_Atomic real_functions[FUNCTION_COUNT];

static CUresult missing_from_cuda(void)
{
    return CUDA_ERROR_NOT_FOUND;
}

static nvmlReturn_t missing_from_nvml(void)
{
    return NVML_ERROR_FUNCTION_NOT_FOUND;
}

static bool is_nvml(const struct function *function)
{
    return function->symbol[0] == 'n';
}

/* Never loads the driver. Once the program has, the handle keeps the pointers into it valid. */
static void *in_driver(const struct function *function)
{
    static void *_Atomic handles[2];
    bool nvml = is_nvml(function);
    if (!handles[nvml])
        handles[nvml] =
            dlopen(nvml ? "libnvidia-ml.so.1" : "libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return handles[nvml] ? real_dlsym()(handles[nvml], function->symbol) : NULL;
}

static void *next_in_order(const struct function *function)
{
    return real_dlsym()(RTLD_NEXT, function->symbol);
}

RARE void *find_real_function(enum function_id id)
{
    const struct function *function = &functions[id];
    void *own = in_driver(function), *next = next_in_order(function);
    dlerror();
    if (!next && !own)
        return is_nvml(function) ? (void *)missing_from_nvml : (void *)missing_from_cuda;
    real_functions[id] = next ? next : own;
    return real_functions[id];
}

/* Handing a wrapper to code that the wrapper calls would make a loop. */
static bool is_behind_guard(const struct function *function, const void *caller)
{
    return same_library(caller, next_in_order(function)) ||
           same_library(caller, in_driver(function));
}

void *substitute(void *handle, const char *name, const void *caller, bool *hide)
{
    const struct function *function = functions;
    while (function->wrapper && strcmp(function->symbol, name) != 0)
        function++;
    if (!function->wrapper)
        return NULL;

    void *found = real_dlsym()(handle, name), *own = in_driver(function);
    *hide = found == function->wrapper && !own && !next_in_order(function);
    if (!found || found != own || is_behind_guard(function, caller))
        return NULL;
    dlerror();
    return function->wrapper;
}

static const struct function *match_request(const char *name, int version, cuuint64_t flags)
{
    const struct function *match = NULL;
    bool per_thread = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    for (const struct function *function = functions; function->wrapper; function++)
        if (strcmp(function->name, name) == 0 && function->since <= version &&
            (per_thread || !strstr(function->symbol, "_ptsz")))
            match = function;
    return match;
}

/* Whether a version newer than the guard knows still selects a function that it does know. */
static bool is_known_abi(const char *name, const void *found, int version, cuuint64_t flags)
{
    if (version <= KNOWN_VERSION)
        return true;
    void *known = NULL;
    REAL(cuGetProcAddress_v2)(name, &known, KNOWN_VERSION, flags, NULL);
    if (known != found)
        note("%s of CUDA version %d is too new to meter; update berth", name, version);
    return known == found;
}

static void wrap_answer(const char *name, void **answer, int version, cuuint64_t flags,
                        const void *caller)
{
    const struct function *function = name && *answer ? match_request(name, version, flags) : NULL;
    if (!function || *answer == function->wrapper || !is_known_abi(name, *answer, version, flags))
        return;
    if (!is_behind_guard(function, caller)) {
        /* The driver's answer need not be the function that it exports. */
        void *next = next_in_order(function);
        void *real = next && next != in_driver(function) ? next : *answer;
        atomic_compare_exchange_strong(&real_functions[function - functions], &(void *){NULL},
                                       real);
        *answer = function->wrapper;
    }
    dlerror();
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
    CUresult result = REAL(cuGetProcAddress)(name, function, version, flags);
    if (result == CUDA_SUCCESS)
        wrap_answer(name, function, version, flags, __builtin_return_address(0));
    return result;
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    CUresult result = REAL(cuGetProcAddress_v2)(name, function, version, flags, status);
    if (result == CUDA_SUCCESS)
        wrap_answer(name, function, version, flags, __builtin_return_address(0));
    return result;
}
