/* A growing array and a hash table. Neither takes a lock. A function here that returns false or
 * NULL instead of adding something has run out of memory. */
#pragma once

#include "core/base.h"

/* ---- Vector ---- */

/* A zeroed vector is empty. The items may move when it grows. */
typedef struct {
    void *items;
    size_t count;
    size_t capacity;
} profi_vector;

bool profi_vector_reserve(profi_vector *vector, size_t item_bytes, size_t capacity);

/* Adds zeroed items until there are at least `count`. */
bool profi_vector_extend(profi_vector *vector, size_t item_bytes, size_t count);

/* Replaces the items with copies of those in `from`. A failure leaves the vector empty. */
bool profi_vector_assign(profi_vector *vector, const profi_vector *from, size_t item_bytes);

/* Inserts a zeroed item at `index`, and returns it. */
void *profi_vector_insert(profi_vector *vector, size_t item_bytes, size_t index);
void profi_vector_remove(profi_vector *vector, size_t item_bytes, size_t index);

/* Gives back the room beyond the items, if it can. */
void profi_vector_shrink(profi_vector *vector, size_t item_bytes);
void profi_vector_free(profi_vector *vector);

/* Adds an item at the end, and returns it for the caller to fill. */
static inline void *profi_vector_push(profi_vector *vector, size_t item_bytes)
{
    if (PROFI_UNLIKELY(vector->count == vector->capacity) &&
        !profi_vector_reserve(vector, item_bytes, vector->count + 1))
        return NULL;
    return (char *)vector->items + vector->count++ * item_bytes;
}

/* These two are for a vector of pointers. */
static inline bool profi_vector_push_pointer(profi_vector *vector, void *pointer)
{
    void **item = profi_vector_push(vector, sizeof pointer);
    if (item)
        *item = pointer;
    return item != NULL;
}

static inline void *profi_vector_pointer(const profi_vector *vector, size_t index)
{
    return ((void *const *)vector->items)[index];
}

/* ---- Map: from 64-bit keys to pointers that are not NULL. A zeroed map is empty. ---- */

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

/* Returns the index at which the search for a key begins. The map's capacity must not be 0. */
static inline size_t profi_map_home(const profi_map *map, uint64_t key)
{
    return key * PROFI_GOLDEN_RATIO >> (64 - __builtin_ctz(map->capacity));
}

/* Returns the key's slot, or the empty slot that the key would take. */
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

/* Adds the key, or replaces its value. */
bool profi_map_put(profi_map *map, uint64_t key, void *value);

/* Returns the value that the key had, or NULL. */
void *profi_map_remove(profi_map *map, uint64_t key);

/* Adds a zeroed value of `bytes` from the heap under a new key, and returns it. */
void *profi_map_emplace(profi_map *map, uint64_t key, size_t bytes);

/* The key's value, which is added as profi_map_emplace() does if the key is new. */
static inline void *profi_map_ensure(profi_map *map, uint64_t key, size_t bytes)
{
    void *value = profi_map_get(map, key);
    return PROFI_LIKELY(value) ? value : profi_map_emplace(map, key, bytes);
}

/* Walks the values: start with *cursor at 0, and stop at NULL. */
void *profi_map_next(const profi_map *map, uint32_t *cursor);
const profi_map_slot *profi_map_next_slot(const profi_map *map, uint32_t *cursor);

/* Lists the values in an empty vector, sorted as qsort() sorts pointers. */
bool profi_map_sorted(const profi_map *map, int (*compare)(const void *, const void *),
                      profi_vector *values);

/* Frees the map. It first calls `release` on each value, unless that is NULL. */
void profi_map_free(profi_map *map, void (*release)(void *value));
