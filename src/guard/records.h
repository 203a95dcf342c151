/*
 * Records of this process's allocations, found by address or handle. The driver may give a freed
 * address to another thread at once. Take a record out before the call that frees it, and put it
 * back if that call fails.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum record_kind {
    RECORD_ADDRESS,
    RECORD_ARRAY,
    RECORD_CONTEXT,
    RECORD_PHYSICAL, /* from cuMemCreate() */
    RECORD_MAPPING,
    RECORD_POOL,
};

struct record {
    enum record_kind kind;
    uint64_t key;
    int device;
    uint64_t size;
    void *context;      /* the context whose destruction frees it, or NULL */
    struct pool *pool;  /* the pool that the address came from, or NULL */
    uint64_t physical;  /* for a mapping, the key of its RECORD_PHYSICAL */
    uint32_t workspace; /* copied from the charge */
    bool managed;
    int references; /* not counting the first */
    struct record *next;
};

/* Stores a copy, with one reference. Returns false if the host is out of memory. */
bool record_add(const struct record *record);

/* Copies out the record, if there is one. */
bool record_find(enum record_kind kind, uint64_t key, struct record *copy);

/* Adds a reference, if there is such a record. */
void record_retain(enum record_kind kind, uint64_t key);

/* Drops a reference. If it was the last, returns the record, for the caller to free or put back. */
struct record *record_take(enum record_kind kind, uint64_t key);

/* Takes every record that belongs to the context, as a list. */
struct record *records_take_all(const void *context);

void records_put_back(struct record *list);
void records_free(struct record *list);

/* Empties the table in a forked child, which owns none of its parent's memory or locks. */
void records_forget(void);
