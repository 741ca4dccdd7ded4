/* Operations summed by region, call stack and symbol, for flame graphs. */
#pragma once

#include "core/stacks.h"

typedef struct {
    const profi_path *path;   /* NULL if the launch is unknown */
    const profi_stack *stack; /* or NULL */
    const prof_name *symbol;
    uint64_t count, ns, bytes;
} profi_call_sum;

/* Adds the operation to its row of the table, whose values are for free(). Returns that row, which
 * is new if its count is 1; or NULL without memory. */
profi_call_sum *profi_call_sums_add(profi_map *table, const profi_origin *origin,
                                    const profi_operation *operation);
