#include "core/containers.h"

#include <stdlib.h>
#include <string.h>

/* ---- Vector ---- */

bool profi_vector_reserve(profi_vector *vector, size_t item_bytes, size_t capacity)
{
    if (capacity <= vector->capacity)
        return true;
    capacity = PROFI_MAX(capacity, 2 * vector->capacity);
    void *items = reallocarray(vector->items, capacity, item_bytes);
    if (!items)
        return false;
    vector->items = items;
    vector->capacity = capacity;
    return true;
}

bool profi_vector_extend(profi_vector *vector, size_t item_bytes, size_t count)
{
    if (count <= vector->count)
        return true;
    if (!profi_vector_reserve(vector, item_bytes, count))
        return false;
    memset((char *)vector->items + vector->count * item_bytes, 0,
           (count - vector->count) * item_bytes);
    vector->count = count;
    return true;
}

bool profi_vector_assign(profi_vector *vector, const profi_vector *from, size_t item_bytes)
{
    bool has_room = profi_vector_reserve(vector, item_bytes, from->count);
    vector->count = has_room ? from->count : 0;
    if (vector->count)
        memcpy(vector->items, from->items, from->count * item_bytes);
    return has_room;
}

void *profi_vector_insert(profi_vector *vector, size_t item_bytes, size_t index)
{
    if (!profi_vector_push(vector, item_bytes))
        return NULL;
    char *item = (char *)vector->items + index * item_bytes;
    memmove(item + item_bytes, item, (vector->count - 1 - index) * item_bytes);
    return memset(item, 0, item_bytes);
}

void profi_vector_remove(profi_vector *vector, size_t item_bytes, size_t index)
{
    char *item = (char *)vector->items + index * item_bytes;
    memmove(item, item + item_bytes, (--vector->count - index) * item_bytes);
}

void profi_vector_shrink(profi_vector *vector, size_t item_bytes)
{
    void *items = vector->count ? reallocarray(vector->items, vector->count, item_bytes) : NULL;
    if (items)
        *vector = (profi_vector){items, vector->count, vector->count};
}

void profi_vector_free(profi_vector *vector)
{
    free(vector->items);
    *vector = (profi_vector){0};
}

/* ---- Map ---- */

bool profi_map_make_room(profi_map *map)
{
    if (2 * (map->count + 1) <= map->capacity)
        return true;
    profi_map grown = {.capacity = map->capacity ? 2 * map->capacity : 4, .count = map->count};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (uint32_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *profi_map_probe(&grown, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

bool profi_map_put(profi_map *map, uint64_t key, void *value)
{
    if (!profi_map_get(map, key)) {
        if (!profi_map_make_room(map))
            return false;
        map->count++;
    }
    *profi_map_probe(map, key) = (profi_map_slot){key, value};
    return true;
}

void *profi_map_remove(profi_map *map, uint64_t key)
{
    void *value = profi_map_get(map, key);
    if (!value)
        return NULL;
    profi_map_slot *slot = profi_map_probe(map, key);
    slot->value = NULL;
    map->count--;
    /* A search stops at an empty slot, so the keys that follow this one are inserted again. */
    for (size_t at = (size_t)(slot - map->slots) + 1;; at++) {
        profi_map_slot *next = &map->slots[at & (map->capacity - 1)], moved = *next;
        if (!moved.value)
            return value;
        next->value = NULL;
        *profi_map_probe(map, moved.key) = moved;
    }
}

void *profi_map_emplace(profi_map *map, uint64_t key, size_t bytes)
{
    void *value = calloc(1, bytes);
    if (value && profi_map_put(map, key, value))
        return value;
    free(value);
    return NULL;
}

const profi_map_slot *profi_map_next_slot(const profi_map *map, uint32_t *cursor)
{
    while (*cursor < map->capacity) {
        /* The walk jumps about. If a caller copied keys to a growing map in the order of their
         * hashes, they would all collide at one end of it. */
        const profi_map_slot *slot =
            &map->slots[(*cursor)++ * (uint32_t)(PROFI_GOLDEN_RATIO >> 32) & (map->capacity - 1)];
        if (slot->value)
            return slot;
    }
    return NULL;
}

void *profi_map_next(const profi_map *map, uint32_t *cursor)
{
    const profi_map_slot *slot = profi_map_next_slot(map, cursor);
    return slot ? slot->value : NULL;
}

bool profi_map_sorted(const profi_map *map, int (*compare)(const void *, const void *),
                      profi_vector *values)
{
    void *value;
    for (uint32_t cursor = 0; (value = profi_map_next(map, &cursor));)
        if (!profi_vector_push_pointer(values, value))
            return false;
    if (values->count)
        qsort(values->items, values->count, sizeof value, compare);
    return true;
}

void profi_map_free(profi_map *map, void (*release)(void *value))
{
    void *value;
    for (uint32_t cursor = 0; release && (value = profi_map_next(map, &cursor));)
        release(value);
    free(map->slots);
    *map = (profi_map){0};
}
