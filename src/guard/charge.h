/*
 * Charges a driver call to every lease. Put a call that allocates in this loop:
 *
 *     struct charge charge = {gpu, size};
 *     while (charge_attempt(&charge))
 *         charge.result = REAL(cuMemAlloc_v2)(address, size);
 *
 * The body normally runs once. It does not run if a lease refuses. It runs again if an elastic job
 * has waited for a full GPU. Afterwards `result` is the answer for the caller, and the bytes are
 * charged if it is CUDA_SUCCESS.
 */
#pragma once

#include "guard/gpu.h"

bool charge_attempt(struct charge *charge);

/* Returns whether `bytes` more would be granted without waiting. It charges nothing. */
bool charge_fits_now(struct gpu *gpu, uint64_t bytes);

/* Returns whether `bytes` more would be granted, and waits if necessary. It charges nothing. */
bool charge_would_fit(struct gpu *gpu, uint64_t bytes);
