/* Buffers, lock-free stacks of array slots, and the pool of buffers that is made of both. */
#pragma once

#include "core/base.h"

/* A zeroed buffer is empty. */
struct prof_buffer {
    void *data;
    size_t size;
    prof_buffer_release release;
    void *context;
};

/* ---- Stacks of slots ----
 *
 * A stack holds indices into an array, and `links` gives the index below each one. Slot 0 is never
 * used, so 0 means none. Any thread may push and pop. */

/* The low half is the top index. The high half counts changes, so that a pop which read the stack
 * before another thread changed it fails and tries again. */
typedef _Atomic uint64_t profi_slots;
typedef _Atomic uint32_t profi_slot_link;

static inline uint64_t profi_slots_with_top(uint64_t old, uint32_t index)
{
    return ((old >> 32) + 1) << 32 | index;
}

/* Whoever pops the slot sees all that was written to it before. */
static inline void profi_slots_push(profi_slots *stack, profi_slot_link *links, uint32_t index)
{
    uint64_t top = atomic_load(stack);
    do
        atomic_store_explicit(&links[index], (uint32_t)top, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(stack, &top, profi_slots_with_top(top, index)));
}

static inline uint32_t profi_slots_pop(profi_slots *stack, profi_slot_link *links)
{
    uint64_t top = atomic_load(stack);
    while ((uint32_t)top) {
        uint32_t next = atomic_load_explicit(&links[(uint32_t)top], memory_order_relaxed);
        if (atomic_compare_exchange_weak(stack, &top, profi_slots_with_top(top, next)))
            break;
    }
    return (uint32_t)top;
}

/* Empties the stack and returns its bottom slot; the links then lead from oldest to newest. */
static inline uint32_t profi_slots_take_all(profi_slots *stack, profi_slot_link *links)
{
    uint64_t top = atomic_load(stack);
    while ((uint32_t)top &&
           !atomic_compare_exchange_weak(stack, &top, profi_slots_with_top(top, 0)))
        ;
    uint32_t reversed = 0;
    for (uint32_t index = (uint32_t)top; index;) {
        uint32_t next = atomic_exchange_explicit(&links[index], reversed, memory_order_relaxed);
        reversed = index;
        index = next;
    }
    return reversed;
}

/* Claims the next slot that has never been used, or returns 0 if `limit` slots have been claimed.
 */
static inline uint32_t profi_slot_claim(_Atomic uint32_t *claimed, uint32_t limit)
{
    uint32_t count = atomic_load(claimed);
    while (count < limit)
        if (atomic_compare_exchange_weak(claimed, &count, count + 1))
            return count + 1;
    return 0;
}

/* ---- The pool ----
 *
 * A bounded number of buffers of one size, which any thread may take and give back without a lock.
 * Each buffer is allocated, and zeroed, when it is first needed. */

typedef struct {
    prof_buffer *buffers; /* by slot, from 1 */
    profi_slot_link *links;
    size_t buffer_bytes;
    uint32_t capacity;
    _Atomic uint32_t limit; /* how many may be taken at once; the owner may change it */
    _Atomic uint32_t taken;
    _Atomic uint32_t claimed;
    profi_slots free;
} profi_pool;

/* No later limit may exceed `capacity`. A slot costs only address space until it is used. */
bool profi_pool_init(profi_pool *pool, size_t buffer_bytes, uint32_t limit, uint32_t capacity);

/* Frees all the buffers, even those that have not been given back. */
void profi_pool_destroy(profi_pool *pool);

/* Returns a buffer's slot, or 0 if the limit is reached or there is no memory. */
uint32_t profi_pool_take(profi_pool *pool);
void profi_pool_give(profi_pool *pool, uint32_t slot);

static inline uint64_t profi_pool_bytes(const profi_pool *pool)
{
    return atomic_load(&pool->claimed) * pool->buffer_bytes;
}
