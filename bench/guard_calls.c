/*
 * Times driver calls through the pointers that a lookup gives, and through the driver's own, in
 * turns within one process. Prints NAME UNGUARDED GUARDED in nanoseconds a call, for guard.py.
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "gpu.h"

enum { BATCH = 200, TURNS = 1001 };
enum {
    ALLOCATE,
    FREE,
    ALLOCATE_ASYNC,
    FREE_ASYNC,
    ALLOCATE_ON_STREAM,
    FREE_ON_STREAM,
    LAUNCH,
    CALL_COUNT
};

struct route {
    __typeof__(cuMemAlloc_v2) *allocate;
    __typeof__(cuMemFree_v2) *free;
    __typeof__(cuMemAllocAsync) *allocate_async;
    __typeof__(cuMemFreeAsync) *free_async;
    __typeof__(cuLaunchKernel) *launch;
    double times[CALL_COUNT][TURNS];
};

static void take_turn(struct route *route, int turn, CUstream stream, CUfunction kernel)
{
    CUdeviceptr addresses[BATCH];
    double marks[CALL_COUNT + 1];
    marks[ALLOCATE] = now();
    for (int i = 0; i < BATCH; i++)
        gpu_must(route->allocate(&addresses[i], MIB), "cuMemAlloc");
    marks[FREE] = now();
    for (int i = 0; i < BATCH; i++)
        gpu_must(route->free(addresses[i]), "cuMemFree");
    marks[ALLOCATE_ASYNC] = now();
    for (int i = 0; i < BATCH; i++)
        gpu_must(route->allocate_async(&addresses[i], MIB, NULL), "cuMemAllocAsync");
    marks[FREE_ASYNC] = now();
    for (int i = 0; i < BATCH; i++)
        gpu_must(route->free_async(addresses[i], NULL), "cuMemFreeAsync");
    marks[ALLOCATE_ON_STREAM] = now();
    for (int i = 0; i < BATCH; i++)
        gpu_must(route->allocate_async(&addresses[i], MIB, stream), "cuMemAllocAsync");
    marks[FREE_ON_STREAM] = now();
    for (int i = 0; i < BATCH; i++)
        gpu_must(route->free_async(addresses[i], stream), "cuMemFreeAsync");
    marks[LAUNCH] = now();
    for (int i = 0; i < BATCH; i++)
        gpu_must(route->launch(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL), "cuLaunchKernel");
    marks[CALL_COUNT] = now();
    for (int call = 0; call < CALL_COUNT; call++)
        route->times[call][turn] = (marks[call + 1] - marks[call]) * 1e9 / BATCH;
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static double median(double times[TURNS])
{
    qsort(times, TURNS, sizeof *times, compare);
    return times[TURNS / 2];
}

static void *idle(void *unused)
{
    pause();
    return unused;
}

int main(void)
{
    static const char *const names[CALL_COUNT] = {"cuMemAlloc",
                                                  "cuMemFree",
                                                  "cuMemAllocAsync",
                                                  "cuMemFreeAsync",
                                                  "cuMemAllocAsync(stream)",
                                                  "cuMemFreeAsync(stream)",
                                                  "cuLaunchKernel"};
    static struct route bare, guarded;
    CUmodule module;
    CUfunction kernel;
    CUstream stream;

    /* The real driver starts threads, and the C library's locks cost more once there are any. */
    if (pthread_create(&(pthread_t){0}, NULL, idle, NULL) != 0)
        errx(1, "cannot start a thread");
    gpu_use(0);
    MUST(cuStreamCreate, &stream, 0);
    MUST(cuModuleLoadData, &module, "");
    MUST(cuModuleGetFunction, &kernel, module, "empty");
    bare = (struct route){gpu_unguarded("cuMemAlloc_v2"), gpu_unguarded("cuMemFree_v2"),
                          gpu_unguarded("cuMemAllocAsync"), gpu_unguarded("cuMemFreeAsync"),
                          gpu_unguarded("cuLaunchKernel")};
    guarded = (struct route){CUDA(cuMemAlloc_v2), CUDA(cuMemFree_v2), CUDA(cuMemAllocAsync),
                             CUDA(cuMemFreeAsync), CUDA(cuLaunchKernel)};
    if (bare.allocate == guarded.allocate)
        errx(1, "the guard is not loaded");

    for (int turn = 0; turn < TURNS; turn++) {
        take_turn(&bare, turn, stream, kernel);
        take_turn(&guarded, turn, stream, kernel);
    }
    for (int call = 0; call < CALL_COUNT; call++)
        printf("%s %.1f %.1f\n", names[call], median(bare.times[call]),
               median(guarded.times[call]));
    return 0;
}
