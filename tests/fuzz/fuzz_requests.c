/* Requests to the daemon, one a line. A # stands for the id of the latest batch. */
#include "fuzz.h"

#include "daemon.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct strings lines = fuzz_lines(data, size);
    for (size_t i = 0; i < lines.count; i++)
        daemon_tell(lines.items[i]);
    daemon_tidy();
    strings_free(&lines);
    return 0;
}
