/* A hash table from 64-bit keys to pointers that are not NULL. All zero is an empty one. */
#ifndef PROFI_MAP_H
#define PROFI_MAP_H

#include "core/vector.h"

typedef struct {
    uint64_t key;
    void *value;
} profi_map_slot;

typedef struct {
    profi_map_slot *slots;
    uint32_t capacity; /* a power of two, at least twice the count */
    uint32_t count;
} profi_map;

#define PROFI_GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

static inline uint64_t profi_map_key(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* Where the search for a key begins. The map must have a capacity. */
static inline size_t profi_map_home(const profi_map *map, uint64_t key)
{
    return key * PROFI_GOLDEN_RATIO >> (64 - __builtin_ctz(map->capacity));
}

/* The key's slot, or the empty one that it would take. */
static inline profi_map_slot *profi_map_probe(const profi_map *map, uint64_t key)
{
    for (size_t at = profi_map_home(map, key);; at++) {
        profi_map_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (slot->key == key || !slot->value)
            return slot;
    }
}

static inline void *profi_map_get(const profi_map *map, uint64_t key)
{
    return map->count ? profi_map_probe(map, key)->value : NULL;
}

/* After this, the next profi_map_put() cannot fail. */
bool profi_map_make_room(profi_map *map);

/* Adds or replaces. False without memory. */
bool profi_map_put(profi_map *map, uint64_t key, void *value);

/* Returns the value that the key had, or NULL. */
void *profi_map_remove(profi_map *map, uint64_t key);

/* Adds a zeroed value of `bytes` from the heap under a new key, and returns it. */
void *profi_map_emplace(profi_map *map, uint64_t key, size_t bytes);

/* Walks the values: start with *cursor at 0, and stop at NULL. */
void *profi_map_next(const profi_map *map, uint32_t *cursor);
const profi_map_slot *profi_map_next_slot(const profi_map *map, uint32_t *cursor);

/* Lists the values in an empty vector, sorted as qsort() sorts pointers. False without memory. */
bool profi_map_sorted(const profi_map *map, int (*compare)(const void *, const void *),
                      profi_vector *values);

/* Calls `release`, unless NULL, on each value. */
void profi_map_free(profi_map *map, void (*release)(void *value));

#endif
