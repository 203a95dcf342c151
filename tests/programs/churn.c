/*
 * churn THREADS ROUNDS SIZE: threads allocate and free in every way at once, while the main one
 * forks. Prints "ready", and at the end the refusals and the free bytes. 0 rounds never end.
 */
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gpu.h"

enum { MAX_THREADS = 64 };

static long rounds;
static uint64_t size;
static _Atomic long refusals, running;

/* Threads outlive the last fork, or ThreadSanitizer would take a child to be racing with them. */
static pthread_barrier_t forks_over;

static bool granted(CUresult result)
{
    refusals += result == CUDA_ERROR_OUT_OF_MEMORY;
    if (result != CUDA_ERROR_OUT_OF_MEMORY)
        gpu_must(result, "an allocation");
    return result == CUDA_SUCCESS;
}

static void use_plain(void)
{
    CUdeviceptr address;
    if (granted(CUDA(cuMemAlloc_v2)(&address, size)))
        MUST(cuMemFree_v2, address);
}

static void use_virtual(void)
{
    CUmemAllocationProp on_device = {.location = {CU_MEM_LOCATION_TYPE_DEVICE}};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    if (!granted(CUDA(cuMemCreate)(&handle, size, &on_device, 0)))
        return;
    MUST(cuMemAddressReserve, &address, size, 0, 0, 0);
    MUST(cuMemMap, address, size, 0, handle, 0);
    MUST(cuMemRelease, handle);
    MUST(cuMemUnmap, address, size);
    MUST(cuMemAddressFree, address, size);
}

static void use_shared_pool(void)
{
    CUdeviceptr address;
    if (granted(CUDA(cuMemAllocAsync)(&address, size, NULL)))
        MUST(cuMemFreeAsync, address, NULL);
    MUST(cuStreamSynchronize, NULL);
}

static void use_own_pool(void)
{
    CUmemoryPool pool;
    CUdeviceptr address;
    MUST(cuMemPoolCreate, &pool, &(CUmemPoolProps){.location = {CU_MEM_LOCATION_TYPE_DEVICE}});
    bool holds = granted(CUDA(cuMemAllocFromPoolAsync)(&address, size, pool, NULL));
    MUST(cuMemPoolDestroy, pool);
    if (holds)
        MUST(cuMemFreeAsync, address, NULL);
}

static void use_own_context(void)
{
    CUcontext context;
    if (!granted(CUDA(cuCtxCreate_v2)(&context, 0, 0)))
        return;
    granted(CUDA(cuMemAlloc_v2)(&(CUdeviceptr){0}, size));
    MUST(cuMemGetInfo_v2, &(size_t){0}, &(size_t){0});
    MUST(cuCtxDestroy_v2, context);
}

static void *churn(void *unused)
{
    gpu_use(0);
    for (long round = 0; !rounds || round < rounds; round++) {
        use_plain();
        use_virtual();
        use_shared_pool();
        /* Do this seldom, because the simulator never frees a pool or a context. */
        if (round % 32 == 0) {
            use_own_pool();
            use_own_context();
        }
    }
    running--;
    pthread_barrier_wait(&forks_over);
    return unused;
}

/* The child cannot use CUDA. Its calls must fail and not hang, whichever locks the fork copied. */
static void fork_and_call(void)
{
    __typeof__(cuMemFree_v2) *free_memory = CUDA(cuMemFree_v2);
    int status;
    pid_t child = fork();
    if (child == 0)
        _exit(free_memory(1) != CUDA_ERROR_NOT_INITIALIZED);
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
        errx(1, "a forked child failed");
}

int main(int argc, char **argv)
{
    pthread_t threads[MAX_THREADS];
    long count = argc == 4 ? strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > MAX_THREADS)
        errx(2, "usage: churn THREADS ROUNDS SIZE");
    rounds = strtol(argv[2], NULL, 10);
    size = parse_bytes(argv[3]);
    running = count;
    pthread_barrier_init(&forks_over, NULL, count + 1);

    gpu_use(0);
    for (int i = 0; i < count; i++)
        if (pthread_create(&threads[i], NULL, churn, NULL) != 0)
            errx(1, "cannot start a thread");
    puts("ready");
    fflush(stdout);
    while (rounds && running)
        fork_and_call();
    pthread_barrier_wait(&forks_over);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);

    size_t available, total;
    MUST(cuMemGetInfo_v2, &available, &total);
    printf("%ld %zu\n", (long)refusals, available);
    return 0;
}
