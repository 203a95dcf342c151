/*
 * The layout of a ledger's file, private to src/ledger.
 *
 * Nobody ever holds a lock that another needs. Each process writes its own entries, and a total is
 * a sum over entries, so a process that dies at any instruction leaves nothing to repair: freeing
 * its entries refunds it. Whatever is read from the file is bounded before it is used as an index.
 *
 * A job outlives an upgrade of berth, so two releases may share one file. Its size and the places
 * of its members therefore stay fixed. New members go in spare room, and 0 means what an older
 * release did without them.
 */
#pragma once

#include <stdatomic.h>

#include "ledger/hints.h"
#include "ledger/ledger.h"

#define LEDGER_FILE_MAGIC UINT64_C(0x6265727468000001) /* "berth", and the version of this layout  \
                                                        */

enum { MAX_ENTRIES = 2032 };

/* An entry's `activity` counts the driver calls under way in its low half, and those done above. */
#define CALL_DONE (UINT64_C(1) << 32)

/* What one process holds on one GPU. */
struct entry {
    /*
     * 0 if free. The high half is a ticket: the process lives as long as that byte of the file is
     * locked. The low half is the account's tag, which is 0 until the entry has been cleared.
     */
    _Alignas(64) _Atomic uint64_t owner;
    _Atomic uint64_t allocated;
    _Atomic uint64_t overhead; /* contexts, and whatever else only the driver sees */
    _Atomic uint64_t waiting;  /* the size of the allocations that wait */
    _Atomic uint64_t activity;
    _Atomic uint64_t saved_activity; /* `activity` at the last ledger_begin_reconcile() */
    _Atomic uint32_t contexts;
    _Atomic uint32_t stalled; /* how many of those waiting were refused by the card itself */
    _Atomic pid_t pid;
    _Atomic uint32_t managed_mib; /* the part of `allocated` that may be on the host */
};

struct terms {
    _Atomic uint32_t mode;
    _Atomic uint64_t limit;
    _Atomic uint64_t ceiling;
    double fraction;
};

struct account {
    _Atomic uint64_t key; /* a hash of the UUID, or 0 if free */
    _Atomic uint32_t ready;
    char uuid[LEDGER_UUID_SIZE];
    struct terms terms;
    _Atomic uint64_t peak;
    _Atomic uint64_t context_size; /* the least that the driver has been seen to take for one */
    _Atomic uint64_t refusals, card_refusals, refused_size, refused_used;
};

/* How an elastic job's need differs from its use: see need.h. Such a lease has one GPU. */
struct need_record {
    /* The owner's advice. */
    _Atomic uint64_t spare, shown_size;
    _Atomic uint32_t may_refuse_early, may_understate;

    _Atomic uint32_t tracked;           /* the guard keeps the rest */
    _Atomic uint64_t peak, recent_peak; /* without the block below */

    /* The one block that may yet prove optional. */
    _Atomic uint32_t block_id, block_is_awaited, block_saw_true_free;
    _Atomic uint64_t block_size, peak_with_block;
    _Atomic uint64_t largest_optional;

    _Atomic uint32_t understated, early_refusals, misled;
};

struct extension {
    _Atomic uint32_t ending;
    _Atomic uint64_t recovered[LEDGER_MAX_GPUS]; /* each account's refusals that were got over */
    struct need_record need;
};

struct ledger_file {
    _Atomic uint64_t magic;
    _Atomic uint32_t generation; /* counts resets */
    _Atomic uint32_t charged;
    _Atomic uint32_t last_lock_id;
    _Atomic uint32_t entry_count; /* those beyond are free */
    _Atomic uint32_t wakeups;     /* the futex that waiting allocations sleep on */
    _Atomic uint32_t has_sleepers;
    struct terms default_terms;
    struct account accounts[LEDGER_MAX_GPUS];
    struct entry entries[MAX_ENTRIES];
    union {
        struct extension extension;
        char spare_room[1024];
    };
};

_Static_assert(sizeof(struct ledger_file) == 140352, "released programs accept no other size");

struct ledger {
    struct ledger_file *file;
    uint32_t generation; /* at opening: a job's process charges no later one */
    dev_t device;
    ino_t inode;
    char path[];
};

static inline struct entry *entries_end(struct ledger_file *file)
{
    uint32_t count = file->entry_count;
    return file->entries + (count < MAX_ENTRIES ? count : MAX_ENTRIES);
}

/* Names an account in one lease, so that entries left from an earlier lease match none. */
static inline uint32_t account_tag(const struct ledger_file *file, const struct account *account)
{
    return file->generation << 8 | (uint32_t)(account - file->accounts + 1);
}

static inline bool has_tag(const struct entry *entry, uint32_t tag)
{
    return (uint32_t)entry->owner == tag;
}

static inline uint64_t ledger_file_used(struct ledger_file *file, uint32_t tag)
{
    uint64_t used = 0;
    for (struct entry *entry = file->entries; entry < entries_end(file); entry++)
        if (has_tag(entry, tag))
            used += entry->allocated + entry->overhead;
    return used;
}

static inline uint64_t ledger_file_managed(struct ledger_file *file, uint32_t tag)
{
    uint64_t mib = 0;
    for (struct entry *entry = file->entries; entry < entries_end(file); entry++)
        if (has_tag(entry, tag))
            mib += entry->managed_mib;
    return mib << 20;
}

static inline uint64_t less_or_zero(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static inline void raise_to(_Atomic uint64_t *value, uint64_t least)
{
    for (uint64_t seen = *value;
         seen < least && !atomic_compare_exchange_weak(value, &seen, least);)
        continue;
}

/* Records that the account's processes hold `used` together. */
void account_raise_peaks(struct ledger_file *file, struct account *account, uint64_t used);

/* CUDA knows a GPU by 16 bytes alone, so "GPU-" and "MIG-" do not tell UUIDs apart. */
struct account *account_find(struct ledger_file *file, const char *uuid);

/* Finds the account, or opens one on these terms. Returns NULL if there is no room. */
struct account *account_open(struct ledger_file *file, const char *uuid, const struct terms *terms);

/* Returns a free entry, cleared and tagged, that lasts until this process ends or execs. */
struct entry *entry_claim(struct ledger *ledger, uint32_t tag);

/* Frees the entries of processes that have ended. */
void entries_reap(struct ledger *ledger);

/* Sleeps until ledger_file_wake(), unless `wakeups` has moved on from `seen`, or a signal or the
 * time. */
void ledger_file_sleep(struct ledger_file *file, uint32_t seen, int milliseconds);
void ledger_file_wake(struct ledger_file *file);
