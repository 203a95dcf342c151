/* A hash table from 64-bit keys to pointers that are not NULL. A zeroed struct is an empty map. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map {
    struct map_slot *slots;
    size_t count, capacity;
};

void *map_get(const struct map *map, uint64_t key);
void map_put(struct map *map, uint64_t key, void *value);
void map_remove(struct map *map, uint64_t key);

/* Frees the table, not the values. */
void map_free(struct map *map);
