#include "sweep/random.h"

enum { SHUFFLE_ROUNDS = 8 };

/* The mixing step of Steele, Lea and Flood's SplitMix, with Stafford's constants. */
static uint64_t mix(uint64_t x)
{
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

uint64_t random_bits(uint64_t seed, uint64_t index)
{
    return mix(mix(seed) + (index + 1) * UINT64_C(0x9e3779b97f4a7c15));
}

double random_fraction(uint64_t seed, uint64_t index)
{
    return (random_bits(seed, index) >> 11) * 0x1p-53;
}

/* A Feistel network: a one-to-one map on the numbers of 2 * `half` bits. */
static uint64_t permute(uint64_t seed, uint64_t x, int half)
{
    uint64_t mask = (UINT64_C(1) << half) - 1, left = x >> half, right = x & mask;
    for (uint64_t round = 0; round < SHUFFLE_ROUNDS; round++) {
        uint64_t next = (left + random_bits(seed, round << 32 | right)) & mask;
        left = right;
        right = next;
    }
    return left << half | right;
}

int64_t random_shuffled(uint64_t seed, int64_t index, int64_t count)
{
    int half = 1;
    while (half < 32 && (count - 1) >> 2 * half)
        half++;
    /* At least a quarter of the numbers are in range, so this loop is short. */
    uint64_t x = index;
    do
        x = permute(seed, x, half);
    while (x >= (uint64_t)count);
    return x;
}
