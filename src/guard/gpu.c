#include "guard/gpu.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "guard/environment.h"
#include "guard/launches.h"
#include "guard/records.h"

/* The daemon measures every job at least once a second. */
#define MEASURING_SECONDS 2.0
#define MEASURING_PAUSE_NANOSECONDS 50000000

static struct ledger *ledgers[MAX_LEASES];
static _Atomic int ledger_count;
static bool ledgers_opened;

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
static struct gpu gpus[LEDGER_MAX_GPUS];
static _Atomic int gpu_count; /* no GPU from this index on has been opened */

/* The handles belong to the parent. A child that uses a GPU opens its own. */
static void forget_in_child(void)
{
    opening = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    memset(gpus, 0, gpu_count * sizeof *gpus);
    gpu_count = 0;
    ledger_count = 0;
    ledgers_opened = false;
    launches_forget();
    records_forget();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

/* Ledgers are opened on first use, so that a program can set BERTH_LEDGER after it starts. */
static void open_ledgers(void)
{
    const char *next = ledgers_opened ? NULL : lease_variable(LEDGERS);
    if (!next || !*next)
        return;
    ledgers_opened = true;
    while (*(next += strspn(next, ":")) && ledger_count < MAX_LEASES) {
        char path[PATH_MAX];
        int length = strcspn(next, ":");
        snprintf(path, sizeof path, "%.*s", length, next);
        next += length;
        ledgers[ledger_count] = ledger_open(path);
        if (ledgers[ledger_count])
            ledger_count++;
        else
            print_warning("GPU memory is not metered: cannot use %s: %s", path,
                          errno == EPROTO ? "it is not a ledger of this version" : strerror(errno));
    }
}

bool device_uuid(CUdevice device, char uuid[LEDGER_UUID_SIZE])
{
    /* On a MIG slice, the older call returns the card's UUID and the newer one the slice's. */
    CUuuid card, own;
    bool has_card = REAL(cuDeviceGetUuid)(&card, device) == CUDA_SUCCESS;
    if (REAL(cuDeviceGetUuid_v2)(&own, device) != CUDA_SUCCESS) {
        if (!has_card)
            return false;
        own = card;
    }
    uuid = stpcpy(uuid, has_card && memcmp(&card, &own, sizeof own) != 0 ? "MIG" : "GPU");
    for (int i = 0; i < (int)sizeof own.bytes; i++) {
        bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        uuid += sprintf(uuid, "%s%02x", dash ? "-" : "", (unsigned char)own.bytes[i]);
    }
    return true;
}

COLD static void open_gpu(struct gpu *gpu, CUdevice device)
{
    char uuid[LEDGER_UUID_SIZE];
    size_t total;
    if (!device_uuid(device, uuid) || REAL(cuDeviceTotalMem_v2)(&total, device) != CUDA_SUCCESS)
        return;
    pthread_mutex_lock(&opening);
    if (!gpu->opened) {
        open_ledgers();
        gpu_count = MAX(gpu_count, device + 1);
        gpu->device = device;
        gpu->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
        for (int i = 0; i < ledger_count; i++) {
            if (ledger_handle_open(&gpu->handles[gpu->handle_count], ledgers[i], uuid, total) == 0)
                gpu->handle_count++;
            else
                print_warning("GPU memory is not metered on %s: its ledger is full or out of date",
                              uuid);
        }
        for (int i = gpu->handle_count; i-- > 0;) {
            if (ledger_handle_mode(&gpu->handles[i]) == LEDGER_ELASTIC) {
                gpu->elastic = &gpu->handles[i];
                launches_count_in(gpu->elastic);
            }
        }
        gpu->opened = true;
    }
    pthread_mutex_unlock(&opening);
}

static bool is_charged(const struct gpu *gpu)
{
    return gpu->opened && gpu->handle_count;
}

struct gpu *gpu_if_charged(CUdevice device)
{
    return device >= 0 && device < gpu_count && is_charged(&gpus[device]) ? &gpus[device] : NULL;
}

struct gpu *gpu_of(CUdevice device)
{
    if (device >= 0 && device < LEDGER_MAX_GPUS && !gpus[device].opened)
        open_gpu(&gpus[device], device);
    return gpu_if_charged(device);
}

/* Nearly every program uses primary contexts, and recognising one saves a driver call. */
static struct gpu *gpu_of_primary(CUcontext context)
{
    for (int i = 0; context && i < gpu_count; i++)
        if (gpus[i].primary == context)
            return &gpus[i];
    return NULL;
}

COLD static struct gpu *ask_current_gpu(void)
{
    CUdevice device;
    return REAL(cuCtxGetDevice)(&device) == CUDA_SUCCESS ? gpu_of(device) : NULL;
}

struct gpu *current_gpu(CUcontext *context)
{
    *context = NULL;
    REAL(cuCtxGetCurrent)(context);
    struct gpu *gpu = gpu_of_primary(*context);
    return gpu ? gpu : ask_current_gpu();
}

struct gpu *gpu_of_stream(CUstream stream)
{
    CUcontext current, context;
    if (!stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD)
        return current_gpu(&current);
    if (REAL(cuStreamGetCtx)(stream, &context) != CUDA_SUCCESS)
        return NULL;
    struct gpu *gpu = gpu_of_primary(context);
    if (gpu)
        return gpu;
    if (REAL(cuCtxGetCurrent)(&current) == CUDA_SUCCESS && current == context)
        return ask_current_gpu();
    if (REAL(cuCtxPushCurrent_v2)(context) != CUDA_SUCCESS)
        return NULL;
    gpu = ask_current_gpu();
    REAL(cuCtxPopCurrent_v2)(&context);
    return gpu;
}

struct gpu *gpu_next(const struct gpu *gpu)
{
    for (int i = gpu ? gpu->device + 1 : 0; i < gpu_count; i++)
        if (is_charged(&gpus[i]))
            return &gpus[i];
    return NULL;
}

bool gpu_is_limited(const struct gpu *gpu)
{
    for (int i = 0; i < gpu->handle_count; i++)
        if (ledger_handle_mode(&gpu->handles[i]) != LEDGER_COUNT &&
            ledger_handle_mode(&gpu->handles[i]) != LEDGER_ESCAPED)
            return true;
    return false;
}

uint64_t gpu_context_size(const struct gpu *gpu)
{
    const char *text = lease_variable(CONTEXT_SIZE);
    if (text) {
        char *end;
        unsigned long mib = strtoul(text, &end, 10);
        if (end != text && !*end && mib < 1UL << 20)
            return mib * MIB;
        print_warning("ignoring BERTH_CONTEXT_SIZE=%.40s; give a number of MiB, such as 600", text);
    }
    for (int i = 0; i < gpu->handle_count; i++)
        if (ledger_handle_context_size(&gpu->handles[i]))
            return ledger_handle_context_size(&gpu->handles[i]);
    return DEFAULT_CONTEXT_SIZE;
}

void gpu_note_context(struct gpu *gpu, uint64_t size)
{
    if (size > DEFAULT_CONTEXT_SIZE && !lease_variable(CONTEXT_SIZE))
        gpu->estimate_until = now() + MEASURING_SECONDS;
}

bool gpu_await_measurement(const struct gpu *gpu)
{
    if (!gpu->estimate_until || now() >= gpu->estimate_until)
        return false;
    nanosleep(&(struct timespec){.tv_nsec = MEASURING_PAUSE_NANOSECONDS}, NULL);
    return true;
}

enum ledger_mode apply_leases(const char *uuid, uint64_t *total, uint64_t *available)
{
    pthread_mutex_lock(&opening);
    open_ledgers();
    pthread_mutex_unlock(&opening);

    bool fixed = false, elastic = false;
    uint64_t gpu_total = *total, room = gpu_total;
    for (int i = 0; i < ledger_count; i++) {
        struct ledger_view view = ledger_view(ledgers[i], uuid, gpu_total);
        fixed |= view.mode == LEDGER_FIXED;
        elastic |= view.mode == LEDGER_ELASTIC;
        *total = MIN(*total, view.total);
        room = MIN(room, view.free);
    }

    /* An elastic job sees the GPU as if it were alone, so other jobs' memory counts as free. */
    if (fixed || elastic)
        *available = elastic ? room : MIN(room, *available);
    return fixed ? LEDGER_FIXED : elastic ? LEDGER_ELASTIC : LEDGER_COUNT;
}

void gpu_begin_refund(struct gpu *gpu)
{
    for (int i = 0; gpu && i < gpu->handle_count; i++)
        ledger_handle_reserve(&gpu->handles[i], COST_MEMORY, 0);
}

void gpu_end_refund(struct gpu *gpu, uint64_t bytes)
{
    for (int i = 0; gpu && i < gpu->handle_count; i++)
        ledger_handle_settle(&gpu->handles[i], 0, -(int64_t)bytes);
}

void gpu_refund_context(struct gpu *gpu)
{
    gpu_begin_refund(gpu);
    for (int i = 0; gpu && i < gpu->handle_count; i++)
        ledger_handle_settle_context(&gpu->handles[i], 0, -1);
}

void gpu_adjust_usage(struct gpu *gpu, int64_t change)
{
    if (!change)
        return;
    gpu_begin_refund(gpu);
    gpu_end_refund(gpu, -(uint64_t)change);
}

void gpu_note_managed(struct gpu *gpu, int64_t change)
{
    for (int i = 0; gpu && change && i < gpu->handle_count; i++)
        ledger_handle_note_managed(&gpu->handles[i], change);
}
