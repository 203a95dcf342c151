#include "guard/charge.h"

#include "guard/caches.h"
#include "guard/flush.h"
#include "guard/workspace.h"

/* The driver rounds any request up by less than this. */
#define ROUNDING_MARGIN (64 * MIB)

static void settle(const struct charge *charge, int handle_count, bool taken)
{
    for (int i = 0; i < handle_count; i++) {
        struct ledger_handle *handle = &charge->gpu->handles[i];
        if (charge->cost == COST_CONTEXT)
            ledger_handle_settle_context(handle, charge->bytes, taken);
        else
            ledger_handle_settle(handle, charge->bytes, taken ? charge->bytes : 0);
        if (taken && charge->cost == COST_MEMORY)
            ledger_handle_note_success(handle);
    }
    if (taken && charge->cost == COST_CONTEXT)
        gpu_note_context(charge->gpu, charge->bytes);
}

COLD static void note_refusal(const struct charge *charge, bool by_driver)
{
    for (int i = 0; i < charge->gpu->handle_count; i++)
        ledger_handle_note_refusal(&charge->gpu->handles[i], charge->bytes, by_driver);
}

/* Reserves in every ledger or in none. On failure, `*refuser` is the handle that did not grant. */
static enum ledger_verdict reserve_all(const struct charge *charge, struct ledger_handle **refuser)
{
    for (int i = 0; i < charge->gpu->handle_count; i++) {
        *refuser = &charge->gpu->handles[i];
        enum ledger_verdict verdict = ledger_handle_reserve(*refuser, charge->cost, charge->bytes);
        if (verdict != GRANTED) {
            settle(charge, i, false);
            return verdict;
        }
    }
    return GRANTED;
}

static bool reserve(const struct charge *charge)
{
    bool trimmed = false;
    struct ledger_handle *refuser;
    for (enum ledger_verdict verdict; (verdict = reserve_all(charge, &refuser)) != GRANTED;) {
        if (verdict == MUST_WAIT) {
            if (!ledger_handle_wait(refuser, charge->bytes))
                return false;
        } else if (!trimmed) {
            caches_trim(charge->gpu, charge->cache);
            trimmed = true;
        } else if (!gpu_await_measurement(charge->gpu)) {
            note_refusal(charge, false);
            return false;
        }
    }
    return true;
}

static bool gpu_has_room(const struct charge *charge)
{
    size_t available, total;
    return charge->cost == COST_MEMORY && current_gpu(&(CUcontext){NULL}) == charge->gpu &&
           REAL(cuMemGetInfo_v2)(&available, &total) == CUDA_SUCCESS &&
           available >= ROUNDING_MARGIN && available - ROUNDING_MARGIN >= charge->bytes;
}

/* Handles the driver's out-of-memory error. Returns whether to try again, and may wait first. */
COLD static bool wait_for_full_gpu(struct charge *charge)
{
    if (charge->attempts == 1)
        note_refusal(charge, true);
    for (int i = 0; i < charge->gpu->handle_count; i++) {
        struct ledger_handle *handle = &charge->gpu->handles[i];
        if (ledger_handle_mode(handle) != LEDGER_ELASTIC)
            continue;
        /* Memory may just have been freed. If a retry fails too, waiting cannot help. */
        if (gpu_has_room(charge))
            return ++charge->unexplained < 2;
        charge->unexplained = 0;
        return ledger_handle_stall(handle, charge->bytes);
    }
    return false;
}

static bool is_elastic_growth(const struct charge *charge)
{
    return charge->gpu->elastic && charge->cost == COST_MEMORY && charge->bytes;
}

/* Returns false for an early refusal, which makes the caller empty its cache. */
COLD static bool begin_elastic(struct charge *charge)
{
    workspace_before(charge);
    return flush_before(charge);
}

COLD static void end_elastic(const struct charge *charge)
{
    workspace_after(charge);
    flush_after(charge);
}

static bool attempt(struct charge *charge)
{
    if (charge->attempts) {
        settle(charge, charge->gpu->handle_count, charge->result == CUDA_SUCCESS);
        if (charge->result != CUDA_ERROR_OUT_OF_MEMORY || !wait_for_full_gpu(charge))
            return false;
    }
    bool allowed = charge->attempts++ || !is_elastic_growth(charge) || begin_elastic(charge);
    charge->result = allowed && reserve(charge) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    return charge->result == CUDA_SUCCESS;
}

bool charge_attempt(struct charge *charge)
{
    if (!charge->gpu)
        return charge->attempts++ == 0;
    if (attempt(charge))
        return true;
    if (is_elastic_growth(charge))
        end_elastic(charge);
    return false;
}

bool charge_fits_now(struct gpu *gpu, uint64_t bytes)
{
    struct charge charge = {gpu, bytes};
    if (reserve_all(&charge, &(struct ledger_handle *){NULL}) != GRANTED)
        return false;
    settle(&charge, gpu->handle_count, false);
    return true;
}

bool charge_would_fit(struct gpu *gpu, uint64_t bytes)
{
    struct charge charge = {gpu, bytes, .cache = GRAPH_CACHE};
    if (!reserve(&charge))
        return false;
    settle(&charge, gpu->handle_count, false);
    return true;
}
