/*
 * burst SECONDS BUSY_PERCENT LAUNCHES_PER_WAIT
 *
 * Like PyTorch, it queues short kernels while the host goes on, and waits for them only now and
 * then. It launches once a millisecond, and takes SECONDS alone.
 */
#include <err.h>
#include <stdlib.h>

#include "gpu.h"

#define LAUNCH_SECONDS 0.001

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "give the seconds, the busy percentage and the launches for each wait");
    long launches = strtod(argv[1], NULL) / LAUNCH_SECONDS, per_wait = strtol(argv[3], NULL, 10);
    uint64_t length = LAUNCH_SECONDS * 1e9 * strtod(argv[2], NULL) / 100;
    CUmodule module;
    CUfunction kernel;
    gpu_use(0);
    MUST(cuModuleLoadData, &module, "");
    MUST(cuModuleGetFunction, &kernel, module, "spin");

    double clock = now();
    for (long i = 1; i <= launches; i++) {
        double start = now();
        MUST(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&length}, NULL);
        clock += now() - start;
        sleep_until(clock += LAUNCH_SECONDS);
        if (i % per_wait == 0 || i == launches) {
            start = now();
            MUST(cuCtxSynchronize, );
            clock += now() - start;
        }
    }
    return 0;
}
