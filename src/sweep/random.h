/*
 * Stateless random numbers by index, so that any trial can be made without those before it. Stored
 * sweeps depend on every bit of these results, so they must never change.
 */
#pragma once

#include <stdint.h>

uint64_t random_bits(uint64_t seed, uint64_t index);

/* Returns a number that is at least 0 and less than 1. */
double random_fraction(uint64_t seed, uint64_t index);

/* Returns the number at `index` in a shuffle of the numbers from 0 to `count` - 1. */
int64_t random_shuffled(uint64_t seed, int64_t index, int64_t count);
