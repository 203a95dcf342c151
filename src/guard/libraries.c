/* This avoids dladdr(), which scans every symbol of a library and is slow on large frameworks. */
#include "guard/libraries.h"

#include <link.h>
#include <stdint.h>
#include <string.h>

/* A member that is NULL matches any library. */
struct search {
    const void *one, *other;
    const char *prefix;
};

static bool contains(const struct dl_phdr_info *library, const void *address)
{
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t offset = (uintptr_t)address - library->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && offset < segment->p_memsz)
            return true;
    }
    return false;
}

static int matches(struct dl_phdr_info *library, size_t size, void *data)
{
    (void)size;
    const struct search *search = data;
    return (!search->one || contains(library, search->one)) &&
           (!search->other || contains(library, search->other)) &&
           (!search->prefix ||
            strncmp(basename(library->dlpi_name), search->prefix, strlen(search->prefix)) == 0);
}

bool same_library(const void *one, const void *other)
{
    return one && other && dl_iterate_phdr(matches, &(struct search){one, other});
}

bool is_in_library(const void *address, const char *prefix)
{
    return address && dl_iterate_phdr(matches, &(struct search){address, .prefix = prefix});
}

bool is_loaded(const char *prefix)
{
    return dl_iterate_phdr(matches, &(struct search){.prefix = prefix});
}
