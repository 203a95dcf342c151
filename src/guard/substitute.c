/* A program reaches the same wrapper by linking, by dlsym() and by cuGetProcAddress(). */
#include "guard/substitute.h"

#include <dlfcn.h>
#include <string.h>

#include "guard/driver.h"
#include "guard/environment.h"
#include "guard/libraries.h"
#include "guard/real_dlsym.h"

#define WRAPPED_ROW(name, suffix, since) {#name #suffix, #name, (void *)name##suffix, since},

/* A row's index is its function_id. A row with no wrapper ends the table. */
static const struct function {
    const char *symbol;
    const char *name;
    void *wrapper;
    int since;
} functions[] = {WRAPPED_FUNCTIONS(WRAPPED_ROW){NULL}};

/* Giving a wrapper to the library that it calls would cause infinite recursion. */
static bool is_called_by_wrapper(const struct function *function, const void *caller)
{
    return same_library(caller, find_next(function->symbol)) ||
           same_library(caller, find_in_driver(function->symbol));
}

void *substitute(void *handle, const char *name, const void *caller, bool *hide)
{
    const struct function *function = functions;
    while (function->wrapper && strcmp(function->symbol, name) != 0)
        function++;
    if (!function->wrapper)
        return NULL;

    void *found = real_dlsym()(handle, name), *own = find_in_driver(function->symbol);
    *hide = found == function->wrapper && !own && !find_next(function->symbol);
    if (!found || found != own || is_called_by_wrapper(function, caller))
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

/* Returns whether the requested version selects a function whose ABI the guard knows. */
static bool is_known_abi(const char *name, const void *found, int version, cuuint64_t flags)
{
    if (version <= KNOWN_VERSION)
        return true;
    void *known = NULL;
    REAL(cuGetProcAddress_v2)(name, &known, KNOWN_VERSION, flags, NULL);
    if (known != found)
        print_warning("%s of CUDA version %d is too new to meter; update berth", name, version);
    return known == found;
}

static void wrap_answer(const char *name, void **answer, int version, cuuint64_t flags,
                        const void *caller)
{
    const struct function *function = name && *answer ? match_request(name, version, flags) : NULL;
    if (!function || *answer == function->wrapper || !is_known_abi(name, *answer, version, flags))
        return;
    if (!is_called_by_wrapper(function, caller)) {
        /* The driver may return a different function from the one that it exports. */
        void *next = find_next(function->symbol);
        void *real = next && next != find_in_driver(function->symbol) ? next : *answer;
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
