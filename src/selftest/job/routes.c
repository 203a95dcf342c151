#include "selftest/job/routes.h"

#include <dlfcn.h>

#include "base/alloc.h"
#include "base/text.h"

/*
 * This program must start where there is no driver, so it cannot be linked with one. The loader
 * binds a weak reference as it would a linked one, to the first library that has the symbol.
 */
#define WEAK_REFERENCE(name, suffix, version)                                                      \
    extern __typeof__(name##suffix) name##suffix __attribute__((weak)); /* NOLINT */
CUDA_CALLS(WEAK_REFERENCE)

/* An earlier version selects the legacy stream's variant, whatever the flags say. */
enum { PER_THREAD_SINCE = 7000 };

struct finder {
    void *library;
    bool linked;
    void *lookup; /* cuGetProcAddress in either form, or NULL to use dlsym() */
    bool has_status;
    cuuint64_t flags;
};

static void *look_up(const struct finder *finder, const char *name, int version)
{
    __typeof__(cuGetProcAddress_v2) *with_status = finder->lookup;
    __typeof__(cuGetProcAddress) *without = finder->lookup;
    void *found = NULL;
    CUresult result = finder->has_status ? with_status(name, &found, version, finder->flags, NULL)
                                         : without(name, &found, version, finder->flags);
    return result == CUDA_SUCCESS ? found : NULL;
}

/* Like NVIDIA's runtime, this looks cuGetProcAddress up through itself and uses the result. */
static void find_lookup(struct finder *finder)
{
    finder->lookup = dlsym(finder->library, "cuGetProcAddress_v2");
    finder->has_status = finder->lookup;
    if (!finder->lookup)
        finder->lookup = dlsym(finder->library, "cuGetProcAddress");
    if (finder->lookup)
        finder->lookup = look_up(finder, "cuGetProcAddress", finder->has_status ? 12000 : 11030);
}

static void *find(const struct finder *finder, const char *name, const char *symbol, int version,
                  void *bound)
{
    if (finder->lookup)
        return look_up(finder, name, finder->flags ? MAX(version, PER_THREAD_SINCE) : version);
    return finder->linked && bound ? bound : dlsym(finder->library, symbol);
}

int cuda_find(struct cuda *cuda, const char *route, struct error *err)
{
    bool per_thread = streq(route, "per-thread"),
         needs_lookup = per_thread || streq(route, "lookup");
    struct finder finder = {dlopen("libcuda.so.1", RTLD_NOW), streq(route, "linked")};
    if (!finder.library)
        return fail(err, "libcuda.so.1 cannot be loaded");
    if (needs_lookup || streq(route, "runtime"))
        find_lookup(&finder);
    if (needs_lookup && !finder.lookup)
        return cuda_lacks(cuda, "cuGetProcAddress", err);
    finder.flags = per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0;
#define FIND(name, suffix, version)                                                                \
    cuda->name = find(&finder, #name, #name #suffix, version, name##suffix);
    CUDA_CALLS(FIND)
#undef FIND
    return 0;
}

int cuda_check(struct cuda *cuda, CUresult result, const char *name, struct error *err)
{
    const char *text = NULL;
    if ((cuda->result = result) == CUDA_SUCCESS)
        return 0;
    if (cuda->cuGetErrorName)
        cuda->cuGetErrorName(result, &text);
    return fail(err, "%s gave error %d (%s)", name, result, text ? text : "unknown");
}

int cuda_lacks(struct cuda *cuda, const char *name, struct error *err)
{
    cuda->result = CUDA_ERROR_NOT_FOUND;
    return fail(err, "the driver has no %s", name);
}
