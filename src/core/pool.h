/* A bounded, lock-free pool of equal buffers. Each is allocated, zeroed, when first needed. */
#ifndef PROFI_POOL_H
#define PROFI_POOL_H

#include "core/buffer.h"
#include "core/slots.h"

typedef struct {
    prof_buffer *buffers; /* by slot, from 1 */
    profi_slot_link *links;
    size_t buffer_bytes;
    uint32_t capacity;
    _Atomic uint32_t limit; /* how many may be out at once; the owner may change it */
    _Atomic uint32_t taken;
    _Atomic uint32_t claimed;
    profi_slots free;
} profi_pool;

/* `capacity` bounds every later limit. Its slots cost address space only, until they are used. */
bool profi_pool_init(profi_pool *pool, size_t buffer_bytes, uint32_t limit, uint32_t capacity);

/* Frees the buffers that are out as well. */
void profi_pool_destroy(profi_pool *pool);

/* Returns a slot, or 0 at the limit or without memory. */
uint32_t profi_pool_take(profi_pool *pool);
void profi_pool_give(profi_pool *pool, uint32_t slot);

static inline uint64_t profi_pool_bytes(const profi_pool *pool)
{
    return atomic_load(&pool->claimed) * pool->buffer_bytes;
}

#endif
