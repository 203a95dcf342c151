/*
 * What this process has been given by the driver, found by address or handle. The driver may hand
 * an address to another thread the moment it is freed, so take a record out before the call that
 * frees it, and put it back if that fails.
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
    void *context;      /* whose end frees it, or NULL */
    struct pool *pool;  /* that an address came from, or NULL */
    uint64_t physical;  /* the key of what a mapping maps */
    uint32_t workspace; /* see workspace.h */
    bool managed;
    int references; /* beyond the first */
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

/* For a forked child, which owns none of its parent's memory and none of its locks. */
void records_forget(void);
