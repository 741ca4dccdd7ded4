/* A growing array. All zero is an empty one. Growth moves the items. */
#ifndef PROFI_VECTOR_H
#define PROFI_VECTOR_H

#include "core/base.h"

typedef struct {
    void *items;
    size_t count;
    size_t capacity;
} profi_vector;

bool profi_vector_reserve(profi_vector *vector, size_t item_bytes, size_t capacity);

/* Adds zeroed items until there are at least `count`. False without memory. */
bool profi_vector_extend(profi_vector *vector, size_t item_bytes, size_t count);

/* Copies the items. Without memory, the vector is left empty. */
bool profi_vector_assign(profi_vector *vector, const profi_vector *from, size_t item_bytes);

/* Returns a new, zeroed item at `index`, or NULL without memory. */
void *profi_vector_insert(profi_vector *vector, size_t item_bytes, size_t index);
void profi_vector_remove(profi_vector *vector, size_t item_bytes, size_t index);
void profi_vector_free(profi_vector *vector);

/* Returns a new item at the end, for the caller to fill, or NULL without memory. */
static inline void *profi_vector_push(profi_vector *vector, size_t item_bytes)
{
    if (PROFI_UNLIKELY(vector->count == vector->capacity) &&
        !profi_vector_reserve(vector, item_bytes, vector->count + 1))
        return NULL;
    return (char *)vector->items + vector->count++ * item_bytes;
}

/* For a vector of pointers. */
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

#endif
