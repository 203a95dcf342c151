/*
 * Charging a driver call to every lease. A call that takes memory goes in a loop:
 *
 *     struct charge charge = {gpu, size};
 *     while (charge_attempt(&charge))
 *         charge.result = REAL(cuMemAlloc_v2)(address, size);
 *
 * The body runs once as a rule, never if a lease refuses, and again if an elastic job has waited
 * out a full card. Afterwards `result` is the answer, and the bytes are charged if it is success.
 */
#pragma once

#include "guard/gpu.h"

/* The forms in which frameworks take memory for their caches. */
enum form { FORM_OTHER, FORM_BLOCK, FORM_PAGE };

struct charge {
    struct gpu *gpu; /* NULL to pass the call through */
    uint64_t bytes;
    enum cost cost;
    const void *cache; /* the pool or graph memory that is growing, which must not be trimmed */
    enum form form;
    CUresult result;
    uint32_t workspace; /* see workspace.h */
    int attempts;
    int unexplained; /* out-of-memory errors in a row from a card that has the room */
};

bool charge_attempt(struct charge *charge);

/* Whether `bytes` more can be had at once. Charges nothing. */
bool charge_fits_now(struct gpu *gpu, uint64_t bytes);

/* Whether `bytes` more could be had, after any waiting. Charges nothing. */
bool charge_would_fit(struct gpu *gpu, uint64_t bytes);

/*
 * Go around a call that gives memory back, so that the owner does not reconcile the process while
 * the card and the ledger differ. `gpu` may be NULL.
 */
void refund_begin(struct gpu *gpu);
void refund_end(struct gpu *gpu, uint64_t bytes);
void refund_context(struct gpu *gpu);

/* Records a change that has already happened, whatever the limits. */
void charge_adjust(struct gpu *gpu, int64_t change);

/* Says that part of what is about to be charged, or has been refunded, is managed memory. */
void charge_note_managed(struct gpu *gpu, int64_t change);
