/* Seeded random numbers, the same on every machine. */
#pragma once

#include <stdint.h>

static inline uint64_t draw(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (*state >> 33) ^ (*state >> 13 & 0xfffff);
}

static inline int draw_below(uint64_t *state, int limit)
{
    return draw(state) % limit;
}

static inline double draw_between(uint64_t *state, double low, double high)
{
    return low + (high - low) * draw_below(state, 1000000) / 1e6;
}
