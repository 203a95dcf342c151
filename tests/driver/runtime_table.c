/*
 * Built by nvcc. Starts the CUDA runtime, then prints LIBRARY SYMBOL for each driver function whose
 * address the runtime has stored. The runtime goes no further than that on a simulated driver.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

int cudaFree(void *address);

static void print_pointers(void **word, size_t count)
{
    for (Dl_info info; count--; word++)
        if (*word && dladdr(*word, &info) && info.dli_saddr == *word &&
            strncmp(info.dli_sname, "cu", 2) == 0 && !strstr(info.dli_fname, "cudart"))
            printf("%s %s\n", basename(info.dli_fname), info.dli_sname);
}

static int search_data(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (*object->dlpi_name && !strstr(object->dlpi_name, "cudart"))
        return 0;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
            print_pointers((void **)(object->dlpi_addr + segment->p_vaddr),
                           segment->p_memsz / sizeof(void *));
    }
    return 0;
}

int main(void)
{
    cudaFree(NULL);
    return dl_iterate_phdr(search_data, NULL);
}
