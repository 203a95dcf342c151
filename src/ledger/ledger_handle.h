/*
 * The calls with which a job charges a ledger. A handle tracks one process's usage of one GPU, and
 * all its threads may share it. The usage is refunded when the process exits or execs. A forked
 * child must open its own handle. After the ledger is reset for another lease, the handle grants
 * everything and records nothing.
 */
#pragma once

#include <pthread.h>

#include "ledger/ledger.h"

struct ledger_handle {
    struct ledger *ledger;
    struct ledger_file *file;
    struct account *account;
    struct entry *entry;
    uint32_t tag;
    enum ledger_mode mode;
    pthread_mutex_t context_lock; /* protects `reserved_overhead` and `managed` */
    uint64_t reserved_overhead;   /* the overhead of contexts that are still being created */
    uint64_t managed;
    _Atomic uint64_t pending_refusals; /* the refusals that its next success recovers from */
    _Atomic int64_t waits_end_at;      /* in milliseconds; 0 until the job is seen to be ending */
};

enum cost { COST_MEMORY, COST_CONTEXT };
enum ledger_verdict { GRANTED, MUST_WAIT, REFUSED };

/* `total` is the GPU's size. Returns -1 if the ledger is full or has been reset. */
int ledger_handle_open(struct ledger_handle *handle, struct ledger *ledger, const char *uuid,
                       uint64_t total);

enum ledger_mode ledger_handle_mode(const struct ledger_handle *handle);

/* Returns the bytes that the process has allocated, not counting its contexts. */
uint64_t ledger_handle_allocated(const struct ledger_handle *handle);

/*
 * Returns the measured size of a context on this GPU, or 0. It also returns 0 if that size exceeds
 * a fixed share, because it may come from another program with larger contexts.
 */
uint64_t ledger_handle_context_size(const struct ledger_handle *handle);

/*
 * Reserves memory before a driver call. A call that frees reserves 0 bytes, which is always
 * granted. After the driver call, settle each grant with the number of bytes that was reserved.
 */
enum ledger_verdict ledger_handle_reserve(struct ledger_handle *handle, enum cost cost,
                                          uint64_t bytes);

/* `change` is the number of bytes that the call allocated, or is negative if it freed memory. */
void ledger_handle_settle(struct ledger_handle *handle, uint64_t reserved, int64_t change);

/* `change` is 1 if a context of the reserved size was created, -1 if one was destroyed, or 0. */
void ledger_handle_settle_context(struct ledger_handle *handle, uint64_t reserved, int change);

/*
 * Marks part of the reserved or allocated memory as managed, which can spill to the host. An
 * elastic job that has the GPU to itself may allocate more managed memory than the GPU has.
 */
void ledger_handle_note_managed(struct ledger_handle *handle, int64_t change);

/*
 * Call this after MUST_WAIT. It asks the owner for a higher limit, and sleeps until the verdict
 * changes. Returns false if the job is ending, and the allocation must then fail.
 */
bool ledger_handle_wait(struct ledger_handle *handle, uint64_t bytes);

/*
 * Call this after the driver has refused. It asks the owner to free memory, and sleeps until the
 * owner answers or a second passes. Returns false if the job is ending, or would also have been
 * refused on a GPU of its own.
 */
bool ledger_handle_stall(struct ledger_handle *handle, uint64_t bytes);

/* Notifies the owner, and sleeps until the job has been told to end. */
void ledger_handle_await_end(struct ledger_handle *handle);

void ledger_handle_note_refusal(struct ledger_handle *handle, uint64_t bytes, bool by_driver);

/*
 * Records a successful allocation. The job has then recovered from this process's refusals, and
 * from any that came before the handle was opened.
 */
void ledger_handle_note_success(struct ledger_handle *handle);

/* Counts a kernel or graph launch. It reads the clock only once for each ledger_take_launch(). */
void ledger_handle_count_launch(struct ledger_handle *handle);

/* A GPU's memory, as the lease reports it to the job. */
struct ledger_view {
    enum ledger_mode mode; /* only LEDGER_FIXED and LEDGER_ELASTIC alter reports */
    uint64_t total;
    uint64_t free;
};

/* This opens no handle, so a program that only lists GPUs does not count as using them. */
struct ledger_view ledger_view(struct ledger *ledger, const char *uuid, uint64_t total);
