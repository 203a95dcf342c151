/*
 * Runs the steps in its arguments, in order. The context is made at the first step that needs one.
 *
 *   alloc=8G      allocate, or exit 1       info           print free=BYTES total=BYTES
 *   try=8G        print ok or refused       uuid           print the device's UUID
 *   free          the last allocation       device=N       use this device from now on
 *   touch=PATH    create the file           busy=PERCENT   load the GPU from now on
 *   managed=8G    allocate managed memory   fill=80        that percentage of the free memory
 *   expect=8G     exit 1 if less is free    trap           after SIGTERM, say "saved" and exit 0
 *   poll=8G       until that much is free
 *   await=PATH    until the file exists     setenv=K=V     say=TEXT     exit=N
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu.h"

static CUdevice device;
static bool has_context;
static CUdeviceptr allocations[4096];
static size_t allocation_count;
static _Atomic int busy_percent;
static volatile sig_atomic_t terminated;

/* As in Python, the handler's work waits until the driver call in progress has returned. */
static void save_if_terminated(void)
{
    if (!terminated)
        return;
    puts("saved");
    exit(0);
}

static void need_context(void)
{
    if (!has_context)
        gpu_use(device);
    has_context = true;
}

static CUresult allocate(uint64_t size)
{
    if (allocation_count == sizeof allocations / sizeof *allocations)
        errx(2, "too many allocations");
    need_context();
    CUresult result = CUDA(cuMemAlloc_v2)(&allocations[allocation_count], size);
    allocation_count += result == CUDA_SUCCESS;
    save_if_terminated();
    return result;
}

static void step_alloc(const char *size)
{
    gpu_must(allocate(parse_bytes(size)), size);
}

static void step_try(const char *size)
{
    CUresult result = allocate(parse_bytes(size));
    if (result != CUDA_ERROR_OUT_OF_MEMORY)
        gpu_must(result, size);
    puts(result ? "refused" : "ok");
}

static void step_managed(const char *size)
{
    CUdeviceptr address;
    need_context();
    MUST(cuMemAllocManaged, &address, parse_bytes(size), 1);
}

static uint64_t free_memory(void)
{
    size_t available;
    need_context();
    MUST(cuMemGetInfo_v2, &available, NULL);
    return available;
}

static void step_fill(const char *percent)
{
    gpu_must(allocate(free_memory() / 100 * strtol(percent, NULL, 10)), percent);
}

static void step_expect(const char *size)
{
    if (free_memory() < parse_bytes(size))
        errx(1, "less than %s is free", size);
}

static void step_poll(const char *size)
{
    while (free_memory() < parse_bytes(size))
        sleep_until(now() + 0.05);
}

static void note_termination(int signal)
{
    terminated = signal;
}

static void step_trap(void)
{
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = note_termination}, NULL);
}

static void step_free(void)
{
    if (!allocation_count)
        errx(2, "nothing to free");
    MUST(cuMemFree_v2, allocations[--allocation_count]);
}

static void step_info(void)
{
    size_t available, total;
    need_context();
    MUST(cuMemGetInfo_v2, &available, &total);
    printf("free=%zu total=%zu\n", available, total);
}

static void step_uuid(void)
{
    CUuuid card, own;
    MUST(cuInit, 0);
    MUST(cuDeviceGetUuid, &card, device);
    MUST(cuDeviceGetUuid_v2, &own, device);
    fputs(memcmp(&card, &own, sizeof own) ? "MIG" : "GPU", stdout);
    for (int i = 0; i < 16; i++) {
        bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        printf("%s%02x", dash ? "-" : "", (unsigned char)own.bytes[i]);
    }
    putchar('\n');
}

static void step_device(const char *index)
{
    device = strtol(index, NULL, 10);
    has_context = false;
}

static void *keep_busy(void *context)
{
    MUST(cuCtxSetCurrent, context);
    for (double clock = now();;)
        clock = gpu_step(clock, STEP_SECONDS, busy_percent);
    return NULL;
}

static void step_busy(const char *percent)
{
    static CUcontext context;
    pthread_t thread;
    busy_percent = strtol(percent, NULL, 10);
    if (context)
        return;
    need_context();
    MUST(cuCtxGetCurrent, &context);
    if (pthread_create(&thread, NULL, keep_busy, context) != 0)
        errx(1, "cannot start a thread");
}

static void step_touch(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT, 0600);
    if (fd < 0)
        err(1, "cannot create %s", path);
    close(fd);
}

static void step_await(const char *path)
{
    for (; access(path, F_OK) < 0; save_if_terminated())
        sleep_until(now() + 0.005);
}

static void step_setenv(const char *assignment)
{
    putenv((char *)assignment); /* it is part of argv, which lasts */
}

static void step_say(const char *text)
{
    puts(text);
}

static void step_exit(const char *status)
{
    exit(strtol(status, NULL, 10));
}

static void run(const char *argument)
{
    static const struct {
        const char *name;
        void (*with_value)(const char *value);
        void (*alone)(void);
    } steps[] = {
        {"alloc", step_alloc},     {"try", step_try},         {"free", NULL, step_free},
        {"info", NULL, step_info}, {"uuid", NULL, step_uuid}, {"device", step_device},
        {"busy", step_busy},       {"touch", step_touch},     {"await", step_await},
        {"setenv", step_setenv},   {"say", step_say},         {"exit", step_exit},
        {"managed", step_managed}, {"fill", step_fill},       {"expect", step_expect},
        {"poll", step_poll},       {"trap", NULL, step_trap},
    };
    for (size_t i = 0; i < sizeof steps / sizeof *steps; i++) {
        const char *value = value_of(argument, steps[i].name);
        if (steps[i].with_value && value) {
            steps[i].with_value(value);
            return;
        }
        if (steps[i].alone && strcmp(argument, steps[i].name) == 0) {
            steps[i].alone();
            return;
        }
    }
    errx(2, "unknown step '%s'", argument);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 1; i < argc; i++)
        run(argv[i]);
    return 0;
}
