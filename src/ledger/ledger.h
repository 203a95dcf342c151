/*
 * A lease's account of GPU memory, in a mapped file that the guard charges from inside the job.
 * This is the side of the lease's owners: the daemon, the keeper and `berth cap`. No call here
 * blocks, whatever the job's processes do: they may be stopped, killed or scribbling on the file.
 * As it uses libc alone, a failure here is NULL or -1 with errno set.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Paths of ledgers, with colons between, innermost lease first. The guard charges them all. */
#define LEDGER_VARIABLE "BERTH_LEDGER"

/* Added to a ledger's path, a FIFO that the guard writes a byte to when it asks for growth. */
#define LEDGER_GROW_FIFO_SUFFIX ".bell"

/* What the guard charges for a context that has not been measured. */
#define DEFAULT_CONTEXT_SIZE (UINT64_C(400) << 20)

enum { LEDGER_MAX_GPUS = 64, LEDGER_UUID_SIZE = 48 };

enum ledger_mode {
    LEDGER_COUNT,   /* a whole GPU: refuse nothing and alter no report */
    LEDGER_FIXED,   /* refuse past the limit, and report the limit as the card */
    LEDGER_ELASTIC, /* ask before passing the limit, and report the card as if the job were alone */
    LEDGER_PEER,    /* count contexts, and refuse allocations */
    LEDGER_ESCAPED, /* a GPU that the terms do not name, where the job turned up anyway: count */
};

struct ledger_terms {
    char uuid[LEDGER_UUID_SIZE]; /* "GPU-..." or "MIG-..."; empty for each GPU not named */
    enum ledger_mode mode;
    uint64_t limit;
    double fraction;  /* in place of a limit of 0: this part of the card's total */
    uint64_t ceiling; /* elastic: what the job would have alone; past it, refuse without asking */
    uint64_t context_size; /* what a context has cost on this GPU before, or 0 */
};

struct ledger_account {
    char uuid[LEDGER_UUID_SIZE];
    enum ledger_mode mode;
    uint64_t limit;
    uint64_t used;      /* by the living processes, contexts and unseen memory included */
    uint64_t allocated; /* the part of `used` that allocation calls took */
    uint64_t managed;   /* the part of that which may be on the host */
    uint64_t peak;
    uint32_t contexts;
    uint64_t context_size;  /* the least that one has been seen to cost, or 0 */
    uint64_t wanted;        /* the limit that waiting allocations need, or 0 if none waits */
    uint64_t refusals;      /* by the guard, or out-of-memory errors from the card itself */
    uint64_t card_refusals; /* the latter alone */
    uint64_t refused_size;  /* the last refused request, */
    uint64_t refused_used;  /* and what the job held at that time */
    bool unrecovered;       /* it has allocated nothing since, so that may be why it fails */
};

struct ledger;

struct ledger *ledger_create(const char *path);
struct ledger *ledger_open(const char *path);
void ledger_close(struct ledger *ledger);

/* Begins a new lease in a ledger that no process charges. Makes no system call. */
void ledger_reset(struct ledger *ledger, const struct ledger_terms *terms, size_t count);

/* Whether any process has charged it since the reset. Makes no system call. */
bool ledger_was_charged(const struct ledger *ledger);

/* Refunds the processes that have ended, then fills an account for each GPU. Returns how many. */
size_t ledger_read(struct ledger *ledger, struct ledger_account accounts[LEDGER_MAX_GPUS]);

/*
 * Sets an elastic limit, and wakes the allocations that wait. It never goes below what is in use,
 * even in a race with the job. Returns the limit that now holds.
 */
uint64_t ledger_resize(struct ledger *ledger, const char *uuid, uint64_t limit);

/*
 * Sets an elastic ceiling, and wakes the allocations that wait: those past it are refused. An
 * allocation that the card itself refused waits too, with `wanted` above the limit, for as long as
 * the card is full. If nothing will make room, end that with a ceiling below its need.
 */
void ledger_set_ceiling(struct ledger *ledger, const char *uuid, uint64_t ceiling);

/*
 * Call once the job has been signalled to end. A handler may not run until the driver call that its
 * process is in returns, so from now on allocations that would wait fail instead.
 */
void ledger_end_waits(struct ledger *ledger);

/*
 * Reconciles one process with the driver's figure for it, in two steps around the driver's query:
 * what the driver saw beyond the allocations replaces the estimate for its contexts. A process
 * that allocated or freed since the mark is left as it is. Returns -1 if the pid charges nothing
 * on that GPU, which means that it has escaped the guard.
 */
void ledger_begin_reconcile(struct ledger *ledger);
int ledger_reconcile(struct ledger *ledger, const char *uuid, pid_t pid, uint64_t measured);

/*
 * The same for all of the job's processes together, where the driver's pids do not tell which is
 * which. Returns -1, and changes nothing, if any of them allocated or freed since the mark.
 */
int ledger_reconcile_all(struct ledger *ledger, const char *uuid, uint64_t measured);
