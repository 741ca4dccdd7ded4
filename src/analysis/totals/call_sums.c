#include "analysis/totals/call_sums.h"

profi_call_sum *profi_call_sums_add(profi_map *table, const profi_origin *origin,
                                    const profi_operation *operation)
{
    const profi_path *path = origin ? origin->path : NULL;
    const profi_stack *stack = origin ? origin->stack : NULL;
    uint64_t key = profi_map_key(path ? path->id : UINT32_MAX, operation->symbol->id) +
                   (stack ? stack->definition.id + 1 : 0) * PROFI_GOLDEN_RATIO;
    profi_call_sum *row;
    while ((row = profi_map_ensure(table, key, sizeof *row)) && row->count &&
           (row->path != path || row->stack != stack || row->symbol != operation->symbol))
        key++;
    if (row)
        *row = (profi_call_sum){path,
                                stack,
                                operation->symbol,
                                row->count + 1,
                                row->ns + operation->end_ns - operation->start_ns,
                                row->bytes + operation->bytes};
    return row;
}
