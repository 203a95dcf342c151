#include "guard/charge.h"

#include "guard/caches.h"
#include "guard/flush.h"
#include "guard/workspace.h"

/* More than the driver rounds any request up by. */
#define ROUNDING_MARGIN (64 * MIB)

static void settle(const struct charge *charge, int tab_count, bool taken)
{
    for (int i = 0; i < tab_count; i++) {
        struct tab *tab = &charge->gpu->tabs[i];
        if (charge->cost == COST_CONTEXT)
            tab_settle_context(tab, charge->bytes, taken);
        else
            tab_settle(tab, charge->bytes, taken ? charge->bytes : 0);
        if (taken && charge->cost == COST_MEMORY)
            tab_note_success(tab);
    }
    if (taken && charge->cost == COST_CONTEXT)
        gpu_note_context(charge->gpu, charge->bytes);
}

RARE static void note_refusal(const struct charge *charge, bool by_card)
{
    for (int i = 0; i < charge->gpu->tab_count; i++)
        tab_note_refusal(&charge->gpu->tabs[i], charge->bytes, by_card);
}

/* Reserves in every ledger or in none. `*objector` is the tab that did not grant it. */
static enum verdict reserve_all(const struct charge *charge, struct tab **objector)
{
    for (int i = 0; i < charge->gpu->tab_count; i++) {
        *objector = &charge->gpu->tabs[i];
        enum verdict verdict = tab_reserve(*objector, charge->cost, charge->bytes);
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
    struct tab *objector;
    for (enum verdict verdict; (verdict = reserve_all(charge, &objector)) != GRANTED;) {
        if (verdict == MUST_WAIT) {
            if (!tab_wait(objector, charge->bytes))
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

static bool card_has_room(const struct charge *charge)
{
    size_t available, total;
    return charge->cost == COST_MEMORY && current_gpu(&(CUcontext){NULL}) == charge->gpu &&
           REAL(cuMemGetInfo_v2)(&available, &total) == CUDA_SUCCESS &&
           available >= ROUNDING_MARGIN && available - ROUNDING_MARGIN >= charge->bytes;
}

/* After an out-of-memory error from the driver: whether to try again, having waited if need be. */
RARE static bool outwait_card(struct charge *charge)
{
    if (charge->attempts == 1)
        note_refusal(charge, true);
    for (int i = 0; i < charge->gpu->tab_count; i++) {
        struct tab *tab = &charge->gpu->tabs[i];
        if (tab_mode(tab) != LEDGER_ELASTIC)
            continue;
        /* Room may just have come free. If not, the cause is one that waiting cannot cure. */
        if (card_has_room(charge))
            return ++charge->unexplained < 2;
        charge->unexplained = 0;
        return tab_stall(tab, charge->bytes);
    }
    return false;
}

static bool is_elastic_growth(const struct charge *charge)
{
    return charge->gpu->elastic && charge->cost == COST_MEMORY && charge->bytes;
}

/* Returns false if the allocation is to be refused, so that its caller empties a cache. */
RARE static bool begin_elastic(struct charge *charge)
{
    workspace_before(charge);
    return flush_before(charge);
}

RARE static void end_elastic(const struct charge *charge)
{
    workspace_after(charge);
    flush_after(charge);
}

static bool attempt(struct charge *charge)
{
    if (charge->attempts) {
        settle(charge, charge->gpu->tab_count, charge->result == CUDA_SUCCESS);
        if (charge->result != CUDA_ERROR_OUT_OF_MEMORY || !outwait_card(charge))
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
    if (reserve_all(&charge, &(struct tab *){NULL}) != GRANTED)
        return false;
    settle(&charge, gpu->tab_count, false);
    return true;
}

bool charge_would_fit(struct gpu *gpu, uint64_t bytes)
{
    struct charge charge = {gpu, bytes, .cache = GRAPH_CACHE};
    if (!reserve(&charge))
        return false;
    settle(&charge, gpu->tab_count, false);
    return true;
}
