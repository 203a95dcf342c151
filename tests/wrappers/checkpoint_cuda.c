/*
 * A libcuda.so.1 that can suspend a process, for one process with one allocation. As in NVIDIA's, a
 * thread inside that process moves the memory, and its CUDA calls block meanwhile.
 *
 * The variable CHECKPOINT_FAULT chooses a fault. Each is explained where it acts.
 */
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "driver/cuda.h"
#include "fault.h"

enum state { RUNNING, LOCKED, CHECKPOINTED, BEYOND_REPAIR };
enum { ERROR_OPERATING_SYSTEM = 304, ERROR_NOT_READY = 600, ERROR_NOT_PERMITTED = 800 };

#pragma GCC visibility push(default)
CUresult cuCheckpointProcessGetState(int pid, int *state);
CUresult cuCheckpointProcessLock(int pid, const unsigned *timeout_ms);
CUresult cuCheckpointProcessCheckpoint(int pid, void *options);
CUresult cuCheckpointProcessRestore(int pid, void *options);
CUresult cuCheckpointProcessUnlock(int pid, void *options);
#pragma GCC visibility pop

/* Shared by the target and whoever suspends it. */
static struct {
    _Atomic int pid, state, wanted;
} * target;

/* The target's memory. It is known by its first address, wherever it has moved to. */
static struct {
    CUcontext context;
    CUdeviceptr first, now;
    size_t size;
    char *copy;
} memory;

static bool is_chosen(const char *fault)
{
    const char *chosen = getenv("CHECKPOINT_FAULT");
    return chosen && strcmp(chosen, fault) == 0;
}

/* The simulator's files are opened at once, as the process may be about to become another user. */
__attribute__((constructor)) static void open_files(void)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/checkpoint", getenv("BERTH_SIM_DIR"));
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || ftruncate(fd, sizeof *target) < 0)
        abort();
    target = mmap(NULL, sizeof *target, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    INNER(cuInit)(0);
    INNER(cuDevicePrimaryCtxRetain)(&(CUcontext){NULL}, 0);
    INNER(cuDevicePrimaryCtxRelease_v2)(0);
}

static void rest(void)
{
    usleep(1000);
}

static void move_out(void)
{
    if (is_chosen("target-dies"))
        raise(SIGKILL);
    INNER(cuMemcpyDtoH_v2)(memory.copy, memory.now, memory.size);
    if (!is_chosen("keeps-memory"))
        INNER(cuMemFree_v2)(memory.now);
}

static void move_back(void)
{
    memory.copy[memory.size - 1] ^= is_chosen("corrupts");
    INNER(cuMemAlloc_v2)(&memory.now, memory.size);
    INNER(cuMemcpyHtoD_v2)(memory.now, memory.copy, memory.size);
}

static void *serve(void *unused)
{
    INNER(cuCtxSetCurrent)(memory.context);
    for (;; rest()) {
        int wanted = target->wanted;
        if (wanted == CHECKPOINTED && target->state == LOCKED)
            move_out();
        if (wanted == LOCKED && target->state == CHECKPOINTED)
            move_back();
        target->state = wanted;
    }
    return unused;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    CUresult result = INNER(cuMemAlloc_v2)(address, size);
    if (result != CUDA_SUCCESS)
        return result;
    INNER(cuCtxGetCurrent)(&memory.context);
    memory.first = memory.now = *address;
    memory.size = size;
    memory.copy = malloc(size); /* it takes no RAM until it is written */
    target->state = target->wanted = RUNNING;
    target->pid = getpid();
    return pthread_create(&(pthread_t){0}, NULL, serve, NULL) ? CUDA_ERROR_UNKNOWN : CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size)
{
    while (target->state != RUNNING)
        rest();
    return INNER(cuMemcpyDtoH_v2)(to, from - memory.first + memory.now, size);
}

static CUresult change(int pid, enum state from, enum state to)
{
    if (pid != target->pid)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (target->state != (int)from)
        return CUDA_ERROR_ILLEGAL_STATE;
    for (target->wanted = to; target->state != (int)to; rest())
        if (kill(pid, 0) < 0)
            return (CUresult)ERROR_OPERATING_SYSTEM;
    return CUDA_SUCCESS;
}

CUresult cuCheckpointProcessGetState(int pid, int *state)
{
    *state = is_chosen("ruins") && target->state == CHECKPOINTED ? BEYOND_REPAIR : target->state;
    return pid == target->pid ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuCheckpointProcessLock(int pid, const unsigned *timeout_ms)
{
    if (is_chosen("unsupported"))
        return CUDA_ERROR_NOT_SUPPORTED;
    /* A long kernel is running, and with no time-out the caller waits for it. */
    while (is_chosen("busy") && !(timeout_ms && *timeout_ms))
        pause();
    return is_chosen("busy") ? (CUresult)ERROR_NOT_READY : change(pid, RUNNING, LOCKED);
}

CUresult cuCheckpointProcessCheckpoint(int pid, void *options)
{
    (void)options;
    while (is_chosen("hangs"))
        pause();
    if (is_chosen("needs-root") && geteuid() != 0)
        return (CUresult)ERROR_NOT_PERMITTED;
    return change(pid, LOCKED, CHECKPOINTED);
}

CUresult cuCheckpointProcessRestore(int pid, void *options)
{
    (void)options;
    /* Another process has taken the room. The target stays checkpointed until it is killed. */
    return is_chosen("no-room") ? CUDA_ERROR_OUT_OF_MEMORY : change(pid, CHECKPOINTED, LOCKED);
}

CUresult cuCheckpointProcessUnlock(int pid, void *options)
{
    (void)options;
    return change(pid, LOCKED, RUNNING);
}
