/* The input is a file, read as a sweep's table of CSV or JSON, and as commands for --from. */
#include "batch.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int file = memfd_create("input", MFD_CLOEXEC);
    require(file >= 0 && write_all(file, data, size) == 0);
    char *param = xasprintf("@/proc/self/fd/%d", file);
    char *params[] = {param, NULL}, *command[] = {"train", "{a}", NULL};
    struct error err = {0};
    check_batch(trials_describe_sweep(params, command, &(struct sweep_options){0}, &err), &err);
    check_batch(trials_describe_lines(param + 1, &err), &err);
    free(param);
    close(file);
    return 0;
}
