/* A device that a job can be given: a whole card, or one MIG slice of a card. */
#pragma once

#include "base/cpuset.h"
#include "base/json.h"
#include "base/units.h"

enum { MAX_GPUS = 64, CPU_DISTANCES = 4, UUID_SIZE = 48, UNKNOWN = -1 };

/* GPUs by their position in an array of them. */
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

/* The first member at or after `from`, or -1. */
static inline int gpuset_next(gpuset set, int from)
{
    return from < MAX_GPUS && set >> from ? from + __builtin_ctzll(set >> from) : -1;
}

#define gpuset_each(g, set)                                                                        \
    /* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration takes none */                     \
    for (int g = gpuset_next(set, 0); (g) >= 0; (g) = gpuset_next(set, (g) + 1))

struct gpu {
    char uuid[UUID_SIZE];
    char card_uuid[UUID_SIZE]; /* for a slice, its card's; else the same as uuid */
    char name[96], bus[32];
    int index; /* its card's, as nvidia-smi shows it; UNKNOWN once the driver no longer lists it */
    int slice; /* its number on that card, or UNKNOWN for a whole card */
    int gpu_instance, compute_instance;
    int minor;      /* the N of /dev/nvidiaN, or UNKNOWN */
    int cuda_rank;  /* its card's place in CUDA's default order */
    uint64_t total; /* 0 if unknown */

    /* CPUs by distance: first its socket, then ever farther. Rings may be empty. */
    cpu_set_t near_cpus[CPU_DISTANCES];
    /* How well it is joined to the card of each index; higher is better. */
    uint16_t closeness[MAX_GPUS];
};

json_t *gpu_to_json(const struct gpu *gpu);
void gpu_from_json(struct gpu *gpu, const json_t *json);

/* "2", or "2:1" for a slice: the form that --devices reads. */
struct label gpu_label(const struct gpu *gpu);

/* The position of the GPU with exactly this UUID, or -1. */
int gpu_find(const struct gpu *gpus, int count, const char *uuid);
