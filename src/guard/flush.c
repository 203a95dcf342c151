#include "guard/flush.h"

#include <execinfo.h>
#include <stdlib.h>
#include <sys/param.h>

#include "guard/caches.h"
#include "guard/capture.h"
#include "guard/environment.h"
#include "guard/libraries.h"

#define PYTORCH_ALLOCATOR "libc10_cuda"

/* After each flush, the threshold rises by a quarter of the usage, or by MIN_STEP if more. */
#define FIRST_THRESHOLD GIB
#define MIN_STEP (512 * MIB)
#define STEP_DIVISOR 4

/*
 * A cache that refills at every training step is in use, and emptying it only slows the job.
 * Flushes therefore have a time budget: BUDGET_SECONDS, plus BUDGET_FRACTION of the time since the
 * first flush. The budget does not apply if the job would otherwise wait.
 */
#define BUDGET_SECONDS 2.0
#define BUDGET_FRACTION 0.01
#define MIN_FLUSH_SECONDS 0.005

static _Atomic double first_flush;
static _Atomic uint64_t spent_microseconds;

static _Thread_local struct {
    bool recovering;
    struct ledger_handle *refused_early; /* set while an early refusal is open */
    uint64_t bytes;
    double since;
} thread;

static uint64_t step_above(uint64_t bytes)
{
    return MAX(bytes + MAX(bytes / STEP_DIVISOR, MIN_STEP), FIRST_THRESHOLD);
}

/* The threshold falls again if the lease has shrunk after a spike. */
static uint64_t flush_threshold(struct gpu *gpu, const struct need_status *status)
{
    if (gpu->flush_at / 2 > step_above(status->limit))
        gpu->flush_at = step_above(status->limit);
    return MAX(gpu->flush_at, FIRST_THRESHOLD);
}

static void raise_threshold(struct gpu *gpu, uint64_t bytes)
{
    struct need_status status = need_get_status(gpu->elastic);
    if (bytes <= status.ceiling)
        gpu->flush_at = MAX(gpu->flush_at, step_above(status.used + bytes));
}

static void spend_since(double start)
{
    atomic_compare_exchange_strong(&first_flush, &(double){0}, start);
    spent_microseconds += (uint64_t)(MAX(now() - start, MIN_FLUSH_SECONDS) * 1e6);
}

static bool is_within_budget(void)
{
    return spent_microseconds / 1e6 <= BUDGET_SECONDS + BUDGET_FRACTION * (now() - first_flush);
}

enum urgency { NOT_DUE, AT_THRESHOLD, WOULD_WAIT };

static enum urgency urgency_of(struct gpu *gpu, uint64_t bytes)
{
    struct need_status status = need_get_status(gpu->elastic);
    if (bytes > status.ceiling || status.used + bytes > status.ceiling)
        return NOT_DUE; /* the real refusal will empty the caches */
    if (status.used + bytes > status.limit + status.advice.spare)
        return WOULD_WAIT;
    return status.used + bytes > flush_threshold(gpu, &status) && is_within_budget() ? AT_THRESHOLD
                                                                                     : NOT_DUE;
}

bool flush_is_due(struct gpu *gpu, uint64_t bytes)
{
    return gpu->elastic && urgency_of(gpu, bytes) != NOT_DUE;
}

/* Returns whether the nearest caller outside the guard and libcudart is PyTorch's allocator. */
static bool is_called_by_pytorch(void)
{
    void *frames[24];
    /* Check this first, because backtrace() loads a library. PyTorch has already loaded it. */
    if (!is_loaded(PYTORCH_ALLOCATOR))
        return false;
    int count = backtrace(frames, sizeof frames / sizeof *frames), i = 0;
    while (i < count && (same_library(frames[i], (void *)is_called_by_pytorch) ||
                         is_in_library(frames[i], "libcudart")))
        i++;
    return i < count && is_in_library(frames[i], PYTORCH_ALLOCATOR);
}

static bool will_ask_again(const struct charge *charge, enum urgency urgency)
{
    /* Cached virtual pages can serve a request of any size, so that cache grows little. */
    bool cached =
        charge->form == FORM_BLOCK || (charge->form == FORM_PAGE && urgency == WOULD_WAIT);
    return cached && !any_stream_is_capturing() && !getenv("PYTORCH_NO_CUDA_MEMORY_CACHING") &&
           is_called_by_pytorch();
}

static void end_early_refusal(bool retried)
{
    struct ledger_handle *handle = thread.refused_early;
    thread.refused_early = NULL;
    spend_since(thread.since);
    need_close_early_refusal(handle, retried);
    if (!retried)
        ledger_handle_await_end(handle);
}

bool flush_before(const struct charge *charge)
{
    struct gpu *gpu = charge->gpu;
    if (thread.refused_early) {
        end_early_refusal(charge->bytes == thread.bytes);
        raise_threshold(gpu, charge->bytes);
    }
    enum urgency urgency = thread.recovering ? NOT_DUE : urgency_of(gpu, charge->bytes);
    if (urgency == NOT_DUE || (urgency == AT_THRESHOLD && charge->workspace))
        return true;

    double start = now();
    caches_trim(gpu, charge->cache);
    if (need_get_status(gpu->elastic).advice.may_refuse_early && will_ask_again(charge, urgency)) {
        need_open_early_refusal(gpu->elastic);
        thread.refused_early = gpu->elastic;
        thread.bytes = charge->bytes;
        thread.since = start;
        return false;
    }
    spend_since(start);
    raise_threshold(gpu, charge->bytes);
    return true;
}

void flush_after(const struct charge *charge)
{
    if (charge->result == CUDA_ERROR_OUT_OF_MEMORY)
        thread.recovering = true;
    else if (charge->form != FORM_PAGE)
        thread.recovering = false;
}

void flush_note_mapped(void)
{
    thread.recovering = false;
}

bool is_recovering(void)
{
    return thread.recovering;
}

void flush_note_report(void)
{
    static atomic_bool explained;
    if (thread.refused_early && !atomic_exchange(&explained, true))
        print_warning(
            "PyTorch may warn that an allocation failed. That is harmless: under --gpu-mem auto, "
            "berth makes it empty its cache now and then");
}

void flush_note_giving_up(void)
{
    if (thread.refused_early)
        end_early_refusal(false);
}
