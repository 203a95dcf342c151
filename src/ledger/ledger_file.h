/*
 * The layout of a ledger's file. Only src/ledger uses this header.
 *
 * No process holds a lock that another waits for. Each process writes its own entries, and a total
 * is a sum over entries. A process can therefore die at any instruction, and freeing its entries
 * refunds it. Every value from the file is checked before it is used as an index.
 *
 * A job can outlive an upgrade of berth, so two releases may share one file. The file's size and
 * its members' offsets must not change. A new member goes in the spare room, and its value 0 must
 * mean what older releases did.
 */
#pragma once

#include <stdatomic.h>

#include "ledger/hints.h"
#include "ledger/ledger.h"

/* The magic number is "berth", followed by the version of this layout. */
#define LEDGER_FILE_MAGIC UINT64_C(0x6265727468000001)

enum { MAX_ENTRIES = 2032 };

/* The low half of `activity` counts driver calls in progress, and the high half finished ones. */
#define CALL_DONE (UINT64_C(1) << 32)

/* What one process holds on one GPU. */
struct entry {
    /*
     * This is 0 if the entry is free. The high half is a lock id: the process is alive while the
     * byte at that offset is locked. The low half is the account's tag, which is set once the entry
     * has been cleared.
     */
    _Alignas(64) _Atomic uint64_t owner;
    _Atomic uint64_t allocated;
    _Atomic uint64_t overhead; /* contexts, and other memory that only the driver reports */
    _Atomic uint64_t waiting;  /* the total size of the waiting allocations */
    _Atomic uint64_t activity;
    _Atomic uint64_t saved_activity; /* `activity` at the last ledger_begin_reconcile() */
    _Atomic uint32_t contexts;
    _Atomic uint32_t stalled; /* waiting allocations that the driver refused */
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
    _Atomic uint64_t context_size; /* the smallest measured size of a context */
    _Atomic uint64_t refusals, card_refusals, refused_size, refused_used;
};

/* The state behind need.h. There is one record, because an elastic lease has one GPU. */
struct need_record {
    /* The owner writes these four members. */
    _Atomic uint64_t spare, shown_size;
    _Atomic uint32_t may_refuse_early, may_understate;

    _Atomic uint32_t tracked;           /* whether a guard maintains the members below */
    _Atomic uint64_t peak, recent_peak; /* not counting the open block */

    /* The open block is the one allocation that may still turn out to be optional. */
    _Atomic uint32_t block_id, block_is_awaited, block_saw_true_free;
    _Atomic uint64_t block_size, peak_with_block;
    _Atomic uint64_t largest_optional;

    _Atomic uint32_t understated, early_refusals, misled;
};

/*
 * The first launch that finds `claimed` clear sets it and writes the mark. The owner clears it
 * whether or not the mark is complete, so a writer that is killed or stopped blocks no later one.
 * Writers can therefore overlap, and `check` exposes a mark that is not all from one of them.
 */
struct launch_record {
    _Atomic uint64_t count;
    _Atomic uint32_t claimed;
    _Atomic uint64_t number, nanoseconds; /* the mark */
    _Atomic uint64_t check;               /* `number` XOR `nanoseconds` */
    _Atomic uint64_t taken;               /* the number of the last mark that the owner took */
};

struct extension {
    _Atomic uint32_t ending;
    _Atomic uint64_t recovered[LEDGER_MAX_GPUS]; /* refusals followed by a success */
    struct need_record need;
    struct launch_record launches;
};

struct ledger_file {
    _Atomic uint64_t magic;
    _Atomic uint32_t generation; /* the number of resets */
    _Atomic uint32_t charged;
    _Atomic uint32_t last_lock_id;
    _Atomic uint32_t entry_count; /* every entry from this index on is free */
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
_Static_assert(offsetof(struct ledger_file, extension.launches.count) == 139952,
               "tests/hardware reads the count there");

struct ledger {
    struct ledger_file *file;
    uint32_t generation; /* when it was opened; a job's process never charges a later lease */
    dev_t device;
    ino_t inode;
    char path[];
};

static inline struct entry *entries_end(struct ledger_file *file)
{
    uint32_t count = file->entry_count;
    return file->entries + (count < MAX_ENTRIES ? count : MAX_ENTRIES);
}

/* The tag includes the generation, so an entry left by an earlier lease matches no account. */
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

/* Raises the account's peaks, given that its processes hold `used` bytes in total. */
void account_raise_peaks(struct ledger_file *file, struct account *account, uint64_t used);

/* The UUID's "GPU-" or "MIG-" prefix is ignored, because CUDA identifies a GPU by 16 bytes. */
struct account *account_find(struct ledger_file *file, const char *uuid);

/* Finds the account, or opens one on these terms. Returns NULL if there is no room. */
struct account *account_open(struct ledger_file *file, const char *uuid, const struct terms *terms);

/* Takes a free entry, which lasts until this process exits or execs. Returns NULL on failure. */
struct entry *entry_claim(struct ledger *ledger, uint32_t tag);

/* Frees the entries of processes that have ended. */
void entries_reap(struct ledger *ledger);

/* Sleeps until a wake, a signal or the timeout, unless `wakeups` already differs from `seen`. */
void ledger_file_sleep(struct ledger_file *file, uint32_t seen, int milliseconds);
void ledger_file_wake(struct ledger_file *file);
