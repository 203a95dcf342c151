#include "base/map.h"

#include "base/alloc.h"

/* The table uses linear probing. Its size is a power of two, and it is at most half full. */
struct map_slot {
    uint64_t key;
    void *value;
};

static size_t home_slot(const struct map *map, uint64_t key)
{
    return ((key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15)) >> 32 & (map->capacity - 1);
}

static struct map_slot *slot_for(const struct map *map, uint64_t key)
{
    size_t i = home_slot(map, key);
    while (map->slots[i].value && map->slots[i].key != key)
        i = (i + 1) & (map->capacity - 1);
    return &map->slots[i];
}

void *map_get(const struct map *map, uint64_t key)
{
    return map->count ? slot_for(map, key)->value : NULL;
}

static void enlarge(struct map *map)
{
    struct map old = *map;
    map->capacity = MAX(2 * old.capacity, 2);
    map->slots = xcalloc(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *slot_for(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

void map_put(struct map *map, uint64_t key, void *value)
{
    if (2 * map->count >= map->capacity)
        enlarge(map);
    struct map_slot *slot = slot_for(map, key);
    map->count += !slot->value;
    *slot = (struct map_slot){key, value};
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;
    size_t mask = map->capacity - 1, hole = slot_for(map, key) - map->slots;
    /* Move back each later entry that a search would otherwise miss because of the hole. */
    for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask)
        if (((i - home_slot(map, map->slots[i].key)) & mask) >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    map->slots[hole].value = NULL;
    map->count--;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
