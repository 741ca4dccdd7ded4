/* What totals.c and operation_totals.c share. */
#pragma once

#include "analysis/totals/lines.h"
#include "analysis/totals/totals.h"

/* The sink's functions for operations. */
void profi_totals_add_operation(void *context, const profi_origin *origin,
                                const profi_operation *operation);
void profi_totals_add_operations(void *context, const profi_joined *items, size_t count);

void profi_totals_add_queued_operations(profi_totals *totals);

static inline bool profi_totals_has_many_paths(const profi_totals *totals)
{
    return totals->paths.count > PROFI_NAMES_IN_CACHE;
}

/* Work is added to the enclosing paths only when it is read, so that a deep tree costs an operation
 * no more than a flat one. */
static inline profi_work *profi_work_to_spread(profi_totals *totals, profi_path_totals *sums)
{
    if (PROFI_UNLIKELY(!sums->has_unspread_work)) {
        sums->has_unspread_work = true;
        sums->next_unspread = totals->unspread;
        totals->unspread = sums;
    }
    return &sums->unspread_work;
}

static inline profi_stack_totals *
profi_totals_of_stack(profi_totals *totals, const profi_path *path, const profi_stack *stack)
{
    return stack ? profi_stack_totals_of(&totals->stacks, path, stack, totals->names->budget)
                 : NULL;
}
