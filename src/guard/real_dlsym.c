/* This file is built without sanitizers, because they call dlsym() while they start. */
#include "guard/real_dlsym.h"

#include <dlfcn.h>
#include <stddef.h>

dlsym_function *real_dlsym(void)
{
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"};
    static dlsym_function *_Atomic found;
    for (size_t i = 0; !found && i < sizeof versions / sizeof *versions; i++)
        found = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", versions[i]);
    return found;
}
