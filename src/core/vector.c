#include "core/containers.h"

#include <stdlib.h>
#include <string.h>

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

void profi_vector_free(profi_vector *vector)
{
    free(vector->items);
    *vector = (profi_vector){0};
}
