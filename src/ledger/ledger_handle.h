/*
 * The job's side of a ledger. A tab is what one process runs up on one GPU; any of its threads may
 * use it. It is refunded when the process ends or execs, and a forked child must open its own.
 * Once the ledger has been reset for another lease, a tab grants everything and records nothing.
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
    pthread_mutex_t context_lock;      /* keeps the next in step with the entry's contexts */
    uint64_t reserved_overhead;        /* of the entry's overhead, what is only reserved so far */
    uint64_t managed;                  /* under that lock too */
    _Atomic uint64_t pending_refusals; /* the refusals that its next allocation will get over */
    _Atomic int64_t waits_end_at;      /* 0 until it has seen that the job is ending */
};

enum cost { COST_MEMORY, COST_CONTEXT };
enum verdict { GRANTED, MUST_WAIT, REFUSED };

/* `total` is the card's, for terms that give a fraction. Returns -1 if the ledger is full. */
int ledger_handle_open(struct ledger_handle *handle, struct ledger *ledger, const char *uuid,
                       uint64_t total);

enum ledger_mode ledger_handle_mode(const struct ledger_handle *handle);

/* What the process has allocated, without its contexts. */
uint64_t ledger_handle_allocated(const struct ledger_handle *handle);

/*
 * What a context on this GPU has been seen to cost, or 0. Another program's may have been
 * larger, so a figure that would shut the job out of its share is left out too.
 */
uint64_t ledger_handle_context_size(const struct ledger_handle *handle);

/*
 * Reserves bytes ahead of a driver call. 0 bytes, for a call that frees, are always granted.
 * Each grant must be settled, with the same number of bytes, once the driver has answered.
 */
enum verdict ledger_handle_reserve(struct ledger_handle *handle, enum cost cost, uint64_t bytes);

/* `change` is what the call really took, or, if negative, gave back. */
void ledger_handle_settle(struct ledger_handle *handle, uint64_t reserved, int64_t change);

/* `change` is 1 if a context was made, at the reserved size, -1 if one was destroyed, or 0. */
void ledger_handle_settle_context(struct ledger_handle *handle, uint64_t reserved, int change);

/*
 * Says that part of what is reserved or held is managed memory, which can spill to the host. An
 * elastic job may take more of it than the card has, once it has the card to itself.
 */
void ledger_handle_note_managed(struct ledger_handle *handle, int64_t change);

/*
 * After MUST_WAIT: asks the owner for room, and sleeps until it is worth reserving again. Returns
 * false if the job is ending, and the allocation must fail.
 */
bool ledger_handle_wait(struct ledger_handle *handle, uint64_t bytes);

/*
 * After the card itself has refused: asks the owner for room, and sleeps until it answers or a
 * second has passed. Returns false if the job is ending, or would have been refused alone as well.
 */
bool ledger_handle_stall(struct ledger_handle *handle, uint64_t bytes);

/* Calls for the owner, and sleeps until the job has been told to end. */
void ledger_handle_await_end(struct ledger_handle *handle);

void ledger_handle_note_refusal(struct ledger_handle *handle, uint64_t bytes, bool by_driver);

/* An allocation has succeeded. That gets over the process's refusals, and any from before its
 * start. */
void ledger_handle_note_success(struct ledger_handle *handle);

/* How the lease makes a GPU look. */
struct ledger_view {
    enum ledger_mode mode; /* only LEDGER_FIXED and LEDGER_ELASTIC alter reports */
    uint64_t total;
    uint64_t free;
};

/* Looking opens no tab, so a program that only lists GPUs is not taken to be using them. */
struct ledger_view ledger_view(struct ledger *ledger, const char *uuid, uint64_t total);
