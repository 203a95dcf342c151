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

bool charge_attempt(struct charge *charge);

/* Whether `bytes` more can be had at once. Charges nothing. */
bool charge_fits_now(struct gpu *gpu, uint64_t bytes);

/* Whether `bytes` more could be had, after any waiting. Charges nothing. */
bool charge_would_fit(struct gpu *gpu, uint64_t bytes);
