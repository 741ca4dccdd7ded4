#include "core/containers.h"

#include <stdlib.h>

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
    /* Those after the hole may have been pushed past it. */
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
        /* In the order of the hashes, they would fill a growing map from one end. */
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
