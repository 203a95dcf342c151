/* Allocation that never returns NULL. The process aborts if it runs out of memory. */
#pragma once

#include <stdlib.h>
#include <sys/param.h> /* MIN and MAX */

#include "base/error.h"

#define LENGTH(array) (sizeof(array) / sizeof(array)[0])
#define NEVER_NULL __attribute__((returns_nonnull))

void *xcalloc(size_t count, size_t size) NEVER_NULL;
void *xrealloc(void *memory, size_t size) NEVER_NULL;
char *xstrdup(const char *text) NEVER_NULL;
char *xstrndup(const char *text, size_t length) NEVER_NULL;
char *xasprintf(const char *format, ...) PRINTF(1, 2) NEVER_NULL;

/* Makes room for one more item in an array of `count` items that has only grown by this call. */
void *grow_array(void *items, size_t count, size_t item_size) NEVER_NULL;

/* Adds a slot to such an array, for use as APPEND(items, count) = item. */
#define APPEND(items, count)                                                                       \
    *((items) = grow_array((items), (count), sizeof *(items)), &(items)[(count)++])
