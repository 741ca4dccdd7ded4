#include "core/pool.h"

#include <stdlib.h>

bool profi_pool_init(profi_pool *pool, size_t buffer_bytes, uint32_t limit, uint32_t capacity)
{
    *pool = (profi_pool){
        .buffers = calloc(capacity + (size_t)1, sizeof *pool->buffers),
        .links = calloc(capacity + (size_t)1, sizeof *pool->links),
        .buffer_bytes = buffer_bytes,
        .capacity = capacity,
        .limit = limit,
    };
    if (pool->buffers && pool->links)
        return true;
    profi_pool_destroy(pool);
    return false;
}

void profi_pool_destroy(profi_pool *pool)
{
    for (uint32_t slot = 1; slot <= pool->claimed; slot++)
        profi_buffer_clear(&pool->buffers[slot]);
    free(pool->buffers);
    free(pool->links);
    *pool = (profi_pool){0};
}

uint32_t profi_pool_take(profi_pool *pool)
{
    if (!profi_slot_claim(&pool->taken, atomic_load(&pool->limit)))
        return 0;
    uint32_t slot = profi_slots_pop(&pool->free, pool->links);
    if (!slot)
        slot = profi_slot_claim(&pool->claimed, pool->capacity);
    if (!slot) {
        atomic_fetch_sub(&pool->taken, 1);
        return 0;
    }
    prof_buffer *buffer = &pool->buffers[slot];
    if (buffer->data || profi_buffer_allocate(buffer, pool->buffer_bytes))
        return slot;
    profi_pool_give(pool, slot);
    return 0;
}

void profi_pool_give(profi_pool *pool, uint32_t slot)
{
    profi_slots_push(&pool->free, pool->links, slot);
    atomic_fetch_sub(&pool->taken, 1);
}
