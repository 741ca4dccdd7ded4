#include "core/pool.h"

#include <stdlib.h>
#include <string.h>

/* ---- Buffer ---- */

static void release_heap_block(void *data, void *context)
{
    (void)context;
    free(data);
}

static void replace(prof_buffer *buffer, prof_buffer content)
{
    PROFI_KEEP_ERRNO();
    prof_buffer old = *buffer;
    *buffer = content;
    if (old.release && old.data != content.data)
        old.release(old.data, old.context);
}

static void clear_buffer(prof_buffer *buffer)
{
    replace(buffer, (prof_buffer){0});
}

static bool allocate_buffer(prof_buffer *buffer, size_t size)
{
    PROFI_KEEP_ERRNO();
    void *data = calloc(1, size);
    if (data)
        replace(buffer, (prof_buffer){data, size, release_heap_block, NULL});
    return data != NULL;
}

prof_status prof_buffer_create(prof_buffer **buffer)
{
    PROFI_KEEP_ERRNO();
    if (!buffer)
        return PROFI_FAIL_NULL("result pointer");
    *buffer = calloc(1, sizeof **buffer);
    return *buffer ? PROF_OK : PROFI_FAIL_NO_MEMORY();
}

prof_status prof_buffer_assign(prof_buffer *buffer, const void *data, size_t size)
{
    if (!buffer || (!data && size))
        return PROFI_FAIL_NULL(buffer ? "data" : "buffer");
    prof_buffer copy = {0};
    if (size) {
        if (!allocate_buffer(&copy, size))
            return PROFI_FAIL_NO_MEMORY();
        memcpy(copy.data, data, size);
    }
    replace(buffer, copy);
    return PROF_OK;
}

prof_status prof_buffer_adopt(prof_buffer *buffer, void *data, size_t size,
                              prof_buffer_release release, void *context)
{
    if (!buffer || !data)
        return PROFI_FAIL_NULL(buffer ? "data" : "buffer");
    if (data == buffer->data)
        return PROFI_FAIL(PROF_ERR_INVALID, "the buffer already owns this block");
    replace(buffer, (prof_buffer){data, size, release, context});
    return PROF_OK;
}

prof_status prof_buffer_copy(prof_buffer *target, const prof_buffer *source)
{
    if (!target || !source)
        return PROFI_FAIL_NULL("buffer");
    return target == source ? PROF_OK : prof_buffer_assign(target, source->data, source->size);
}

prof_status prof_buffer_move(prof_buffer *target, prof_buffer *source)
{
    if (!target || !source)
        return PROFI_FAIL_NULL("buffer");
    prof_buffer content = *source;
    *source = (prof_buffer){0};
    replace(target, content);
    return PROF_OK;
}

void *prof_buffer_data(const prof_buffer *buffer)
{
    return buffer ? buffer->data : NULL;
}

size_t prof_buffer_size(const prof_buffer *buffer)
{
    return buffer ? buffer->size : 0;
}

void prof_buffer_destroy(prof_buffer *buffer)
{
    if (buffer)
        clear_buffer(buffer);
    free(buffer);
}

/* ---- Pool ---- */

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
        clear_buffer(&pool->buffers[slot]);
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
    if (buffer->data || allocate_buffer(buffer, pool->buffer_bytes))
        return slot;
    profi_pool_give(pool, slot);
    return 0;
}

void profi_pool_give(profi_pool *pool, uint32_t slot)
{
    profi_slots_push(&pool->free, pool->links, slot);
    atomic_fetch_sub(&pool->taken, 1);
}
