/* The records are in a chained hash table. Its lock is never held across a driver call. */
#include "guard/records.h"

#include <pthread.h>
#include <stdlib.h>

#include "ledger/hints.h"

enum { FIRST_BITS = 8 };

static struct table {
    pthread_mutex_t lock;
    struct record **buckets; /* NULL until the first record */
    int bits;
    size_t count;
    struct record *spares; /* reused, because malloc() would be much of the guard's cost */
} table = {PTHREAD_MUTEX_INITIALIZER};

static size_t bucket_count(void)
{
    return table.buckets ? (size_t)1 << table.bits : 0;
}

static struct record **bucket_of(uint64_t key)
{
    return &table.buckets[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - table.bits)];
}

static size_t link_all(struct record *list)
{
    size_t count = 0;
    for (struct record *next; list; list = next, count++) {
        next = list->next;
        list->next = *bucket_of(list->key);
        *bucket_of(list->key) = list;
    }
    return count;
}

/* If there is no memory for more buckets, chains just get longer. */
COLD static void grow(void)
{
    struct record **old = table.buckets;
    size_t old_count = bucket_count();
    int bits = old ? table.bits + 1 : FIRST_BITS;
    struct record **buckets = calloc((size_t)1 << bits, sizeof *buckets);
    if (!buckets)
        return;
    table.buckets = buckets;
    table.bits = bits;
    for (size_t i = 0; i < old_count; i++)
        link_all(old[i]);
    free(old);
}

/* Returns the link that points to the record, or NULL. */
static struct record **search(enum record_kind kind, uint64_t key)
{
    if (!table.buckets)
        return NULL;
    for (struct record **link = bucket_of(key); *link; link = &(*link)->next)
        if ((*link)->key == key && (*link)->kind == kind)
            return link;
    return NULL;
}

static struct record *unlink_onto(struct record **link, struct record *list)
{
    struct record *record = *link;
    *link = record->next;
    record->next = list;
    table.count--;
    return record;
}

static struct record *new_record(void)
{
    struct record *record = table.spares;
    if (!record)
        return malloc(sizeof *record);
    table.spares = record->next;
    return record;
}

bool record_add(const struct record *record)
{
    pthread_mutex_lock(&table.lock);
    if (table.count >= bucket_count())
        grow();
    struct record *copy = table.buckets ? new_record() : NULL;
    if (copy) {
        /* Copy member by member, because a block copy of freshly stored values stalls the CPU. */
        *copy = (struct record){record->kind,     record->key,       record->device,
                                record->size,     record->context,   record->pool,
                                record->physical, record->workspace, record->managed};
        table.count += link_all(copy);
    }
    pthread_mutex_unlock(&table.lock);
    return copy;
}

bool record_find(enum record_kind kind, uint64_t key, struct record *copy)
{
    pthread_mutex_lock(&table.lock);
    struct record **link = search(kind, key);
    if (link)
        *copy = **link;
    pthread_mutex_unlock(&table.lock);
    return link;
}

void record_retain(enum record_kind kind, uint64_t key)
{
    pthread_mutex_lock(&table.lock);
    struct record **link = search(kind, key);
    if (link)
        (*link)->references++;
    pthread_mutex_unlock(&table.lock);
}

struct record *record_take(enum record_kind kind, uint64_t key)
{
    struct record *taken = NULL;
    pthread_mutex_lock(&table.lock);
    struct record **link = search(kind, key);
    if (link && (*link)->references)
        (*link)->references--;
    else if (link)
        taken = unlink_onto(link, NULL);
    pthread_mutex_unlock(&table.lock);
    return taken;
}

struct record *records_take_all(const void *context)
{
    struct record *taken = NULL;
    pthread_mutex_lock(&table.lock);
    for (size_t i = 0; context && i < bucket_count(); i++) {
        for (struct record **link = &table.buckets[i]; *link;) {
            if ((*link)->context == context)
                taken = unlink_onto(link, taken);
            else
                link = &(*link)->next;
        }
    }
    pthread_mutex_unlock(&table.lock);
    return taken;
}

void records_put_back(struct record *list)
{
    pthread_mutex_lock(&table.lock);
    table.count += link_all(list);
    pthread_mutex_unlock(&table.lock);
}

void records_free(struct record *list)
{
    pthread_mutex_lock(&table.lock);
    for (struct record *next; list; list = next) {
        next = list->next;
        list->next = table.spares;
        table.spares = list;
    }
    pthread_mutex_unlock(&table.lock);
}

void records_forget(void)
{
    table = (struct table){PTHREAD_MUTEX_INITIALIZER};
}
