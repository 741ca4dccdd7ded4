/* The stack of the call that a thread is making, from inside one of CUPTI's callbacks. */
#pragma once

#include "record/log.h"

const profi_stack *profi_stack_table_find_own(struct profi_stack_table *table);

/* NULL if stacks are off, or if the thread has no frame of the wanted kind. */
PROFI_INLINE const profi_stack *profi_own_stack(const profi_log *log)
{
    /* The table was complete before it was stored. */
    struct profi_stack_table *table =
        atomic_load_explicit(&log->recorder->stacks, memory_order_acquire);
    return PROFI_LIKELY(!table) ? NULL : profi_stack_table_find_own(table);
}

/* Writes a stack, unless it is NULL, for the thread's next launch, wait or graph node. The log must
 * have room for an entry. Returns whether it still has. */
PROFI_INLINE bool profi_log_stack(profi_log *log, const profi_stack *stack)
{
    if (PROFI_LIKELY(!stack))
        return true;
    profi_log_write(log, profi_entry_about(PROFI_ENTRY_STACK, NULL, (uintptr_t)stack));
    return profi_log_reserve(log);
}
