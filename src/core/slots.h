/* A lock-free stack of the slots of an array, by index. Slot 0 is never used, so 0 means none. */
#ifndef PROFI_SLOTS_H
#define PROFI_SLOTS_H

#include "core/base.h"

/* The top index, under a count of changes that makes a stale pop fail. */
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

/* Claims the next slot that has never been used, or 0 if `limit` have been. */
static inline uint32_t profi_slot_claim(_Atomic uint32_t *claimed, uint32_t limit)
{
    uint32_t count = atomic_load(claimed);
    while (count < limit)
        if (atomic_compare_exchange_weak(claimed, &count, count + 1))
            return count + 1;
    return 0;
}

#endif
