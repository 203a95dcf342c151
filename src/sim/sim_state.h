/*
 * The state that simulated processes share: the spec and its faults file, and each process's
 * memory. Callers must hold the library's lock, which SIM_STATE_LOCKED() takes.
 */
#pragma once

#include <stdatomic.h>
#include <sys/types.h>

#include "sim/spec.h"

/* Defines an export as an alias of another, for versions and variants that behave alike. */
#define SAME_AS(name, target) __typeof__(name)(name) __attribute__((alias(#target)))

/* Holds the library's lock, which is recursive, to the end of the block. */
#define SIM_STATE_LOCKED()                                                                         \
    __attribute__((cleanup(sim_state_unlock), unused)) int locked = sim_state_lock()

int sim_state_lock(void);
void sim_state_unlock(const int *unused);

/* The spec with the faults file applied, as of the last sim_state_refresh(). */
extern struct spec sim_state;

/* Maps the shared file and reads the spec. On failure it prints the reason to stderr. */
bool sim_state_open(void);

/*
 * Maps a file of the shared folder, which starts as zeros. Returns NULL and prints why on failure.
 */
void *sim_state_map(const char *name, size_t size);

/* Applies any change to the faults file. */
void sim_state_refresh(void);

int64_t monotonic_now(void);
void sleep_until(int64_t time);

enum { MAX_UNITS = MAX_CARDS * (MAX_SLICES + 1) };

/* Returns a number below MAX_UNITS. */
uint32_t unit_number(struct unit unit);

/* One process's memory on one unit. It is freed when the process exits, execs or is killed. */
struct holding;

enum holding_kind {
    HOLDING_PLAIN,
    HOLDING_MPS_CLIENT,
    HOLDING_MANAGED, /* yields to other allocations, and appears in no process list */
};

struct holding *holding_open(struct unit unit, enum holding_kind kind);

/* Returns false if the unit has too little free memory. Managed memory never fails. */
bool holding_grow(struct holding *holding, uint64_t bytes);
void holding_shrink(struct holding *holding, uint64_t bytes);

struct holder {
    pid_t pid;
    uint64_t bytes;
};

enum { MAX_HOLDINGS = 2048 };

/* Lists the live processes with a holding of that kind on the unit. Returns how many. */
size_t unit_holders(struct unit unit, enum holding_kind kind, struct holder holders[MAX_HOLDINGS]);

uint64_t unit_free(struct unit unit);
