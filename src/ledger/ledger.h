/*
 * A ledger is a lease's account of GPU memory. It is a mapped file that the guard charges from
 * inside the job. This header is for the lease's owners: the daemon, the keeper and `berth cap`.
 *
 * No call blocks, even if the job's processes are stopped, are killed or corrupt the file. The
 * ledger uses only libc, so a failure returns NULL or -1 and sets errno.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* A colon-separated list of ledger paths, innermost lease first. The guard charges them all. */
#define LEDGER_VARIABLE "BERTH_LEDGER"

/* The guard asks for growth by writing a byte to a FIFO at the ledger's path plus this suffix. */
#define LEDGER_GROW_FIFO_SUFFIX ".bell"

/* The guard charges this much for a context that has not been measured. */
#define DEFAULT_CONTEXT_SIZE (UINT64_C(400) << 20)

enum { LEDGER_MAX_GPUS = 64, LEDGER_UUID_SIZE = 48 };

enum ledger_mode {
    LEDGER_COUNT,   /* A whole GPU. The guard refuses nothing and alters no report. */
    LEDGER_FIXED,   /* The guard enforces the limit, and reports it as the GPU's size. */
    LEDGER_ELASTIC, /* The guard asks to pass the limit, and reports hide other jobs. */
    LEDGER_PEER,    /* The guard counts contexts and refuses allocations. */
    LEDGER_ESCAPED, /* The job is using a GPU outside its terms. The guard only counts. */
};

struct ledger_terms {
    char uuid[LEDGER_UUID_SIZE]; /* "GPU-..." or "MIG-..."; empty for the default terms */
    enum ledger_mode mode;
    uint64_t limit;
    double fraction;       /* if `limit` is 0, the limit is this fraction of the GPU's total */
    uint64_t ceiling;      /* what an elastic job could use alone; more is refused without asking */
    uint64_t context_size; /* the size of earlier contexts on this GPU, or 0 */
};

struct ledger_account {
    char uuid[LEDGER_UUID_SIZE];
    enum ledger_mode mode;
    uint64_t limit;
    uint64_t used;      /* by live processes, including contexts and reconciled memory */
    uint64_t allocated; /* the part of `used` that allocation calls took */
    uint64_t managed;   /* the part of `allocated` that may be on the host */
    uint64_t peak;
    uint32_t contexts;
    uint64_t context_size;  /* the smallest measured size of a context, or 0 */
    uint64_t wanted;        /* the limit that waiting allocations need, or 0 if none waits */
    uint64_t refusals;      /* by the guard or by the driver */
    uint64_t card_refusals; /* by the driver only */
    uint64_t refused_size;  /* the size of the last refused request */
    uint64_t refused_used;  /* the job's usage at the last refusal */
    bool unrecovered;       /* no allocation has succeeded since the last refusal */
};

struct ledger;

struct ledger *ledger_create(const char *path);
struct ledger *ledger_open(const char *path);
void ledger_close(struct ledger *ledger);

/* Begins a new lease in a ledger that no process is charging. It makes no system call. */
void ledger_reset(struct ledger *ledger, const struct ledger_terms *terms, size_t count);

/* Returns whether any process has charged it since the reset. It makes no system call. */
bool ledger_was_charged(const struct ledger *ledger);

/* Refunds the processes that have ended, then fills an account for each GPU. Returns how many. */
size_t ledger_read(struct ledger *ledger, struct ledger_account accounts[LEDGER_MAX_GPUS]);

/*
 * Sets an elastic limit and wakes the waiting allocations. The limit never goes below current
 * usage, even in a race with the job. Returns the resulting limit.
 */
uint64_t ledger_resize(struct ledger *ledger, const char *uuid, uint64_t limit);

/*
 * Sets an elastic ceiling and wakes the waiting allocations. Those above the ceiling are refused.
 * An allocation that the driver refused also waits while the GPU is full, with `wanted` above the
 * limit. If no memory will be freed, end that wait by setting the ceiling below its need.
 */
void ledger_set_ceiling(struct ledger *ledger, const char *uuid, uint64_t ceiling);

/*
 * Makes allocations fail instead of waiting. Call it after signalling the job to end, because a
 * process may not handle the signal until its driver call returns.
 */
void ledger_end_waits(struct ledger *ledger);

/*
 * Reconciles one process's charge with the driver's measurement. Call ledger_begin_reconcile(),
 * query the driver, and then call ledger_reconcile(). Memory measured beyond the allocations
 * replaces the estimate for the contexts. A process that allocated or freed between the two calls
 * is left unchanged. Returns -1 if the pid has no entry on that GPU, which means that it has
 * escaped the guard.
 */
void ledger_begin_reconcile(struct ledger *ledger);
int ledger_reconcile(struct ledger *ledger, const char *uuid, pid_t pid, uint64_t measured);

/*
 * Reconciles all of the job's processes together, for when the driver's pids do not identify them.
 * Returns -1 and changes nothing if any of them allocated or freed since ledger_begin_reconcile().
 */
int ledger_reconcile_all(struct ledger *ledger, const char *uuid, uint64_t measured);

/*
 * One of a job's kernel or graph launches. Two marks give the job's rate of launches between them.
 */
struct launch_mark {
    uint64_t number; /* counted from 1 over all the job's processes, since the reset */
    double at;       /* CLOCK_MONOTONIC seconds */
};

/*
 * Gives the first launch since the previous call. The first call gives the job's first launch, or a
 * mark that an earlier owner left untaken. Numbers rise from one mark to the next. Returns false if
 * there has been no launch, or in the rare case that the job is just then writing the mark. Only an
 * elastic lease counts launches. It makes no system call.
 */
bool ledger_take_launch(struct ledger *ledger, struct launch_mark *mark);
