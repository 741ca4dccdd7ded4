/* GPU time and waits by call stack, and by the source line that each stack stands for. */
#pragma once

#include "analysis/totals/totals.h"
#include "core/stacks.h"

/* What one stack launched, and waited for, in one region. */
typedef struct {
    const profi_path *path; /* NULL for the regions that had no room for a row */
    const profi_stack *stack;
    uint64_t operations, gpu_ns;
    uint64_t waits, sync_ns;
} profi_stack_totals;

/* `table` is by path and stack. Returns NULL without memory. */
profi_stack_totals *profi_stack_totals_add(profi_map *table, const profi_path *path,
                                           const profi_stack *stack, profi_budget *budget);

static inline profi_stack_totals *profi_stack_totals_of(profi_map *table, const profi_path *path,
                                                        const profi_stack *stack,
                                                        profi_budget *budget)
{
    profi_stack_totals *row = profi_map_get(table, profi_map_key(path->id, stack->definition.id));
    return PROFI_LIKELY(row) ? row : profi_stack_totals_add(table, path, stack, budget);
}

static inline void profi_stack_totals_prefetch(const profi_map *table, const profi_path *path,
                                               const profi_stack *stack)
{
    if (table->count)
        __builtin_prefetch(
            &table->slots[profi_map_home(table, profi_map_key(path->id, stack->definition.id))]);
}

/* Adds a child for each line of `region`, or with NULL of the run, longest GPU time first. The
 * parent gets counters for the part of its work that has no line. With `with_frames`, a line's
 * children are the frames of its costliest stack. */
void profi_lines_describe(const profi_map *table, const prof_name *region, bool with_frames,
                          prof_sample *parent);

/* For one of those children. */
profi_frame_text profi_line_text(const prof_sample *row);
