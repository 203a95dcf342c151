/* A GPU is a device that a job can be given. It is a whole physical card, or one MIG slice. */
#pragma once

#include "base/cpuset.h"
#include "base/json.h"
#include "base/units.h"

enum { MAX_GPUS = 64, CPU_DISTANCES = 4, UUID_SIZE = 48, UNKNOWN = -1 };

/* A set of GPUs, with one bit for each position in an array of struct gpu. */
typedef uint64_t gpuset;

static inline gpuset gpuset_of(int position)
{
    return (gpuset)1 << position;
}

static inline bool gpuset_has(gpuset set, int position)
{
    return position >= 0 && set >> position & 1;
}

static inline int gpuset_count(gpuset set)
{
    return __builtin_popcountll(set);
}

/* Returns the first member at or after `from`, or -1. */
static inline int gpuset_next(gpuset set, int from)
{
    return from < MAX_GPUS && set >> from ? from + __builtin_ctzll(set >> from) : -1;
}

#define gpuset_each(g, set)                                                                        \
    /* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration takes none */                     \
    for (int g = gpuset_next(set, 0); (g) >= 0; (g) = gpuset_next(set, (g) + 1))

struct gpu {
    char uuid[UUID_SIZE];
    char card_uuid[UUID_SIZE]; /* The UUID of the physical card. */
    char name[96], bus[32];
    int index; /* The card's index in nvidia-smi, or UNKNOWN if the driver no longer lists it. */
    int slice; /* The slice's number on that card, or UNKNOWN for a whole card. */
    int gpu_instance, compute_instance;
    int minor;      /* The N of /dev/nvidiaN, or UNKNOWN. */
    int cuda_rank;  /* The card's place in CUDA's default order. */
    uint64_t total; /* The size of its memory, or 0 if that is unknown. */

    /* Sets of CPUs, from those on its own socket to the farthest. A set may be empty. */
    cpu_set_t near_cpus[CPU_DISTANCES];
    /* How well it is connected to the card of each index. Higher is better. */
    uint16_t closeness[MAX_GPUS];
};

json_t *gpu_to_json(const struct gpu *gpu);
void gpu_from_json(struct gpu *gpu, const json_t *json);

/* Returns "2", or "2:1" for a slice. --devices reads this form. */
struct label gpu_label(const struct gpu *gpu);

/* Returns the position of the GPU with exactly this UUID, or -1. */
int gpu_find(const struct gpu *gpus, int count, const char *uuid);
