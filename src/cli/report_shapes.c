#include "cli/report_parts.h"
#include "cli/shape_hash.h"

/* Past this, new shapes of a kernel share one row, whose shape is all zero. */
#define MOST_ROWS 50000

/* The key of the kernel's row, or the free one that it would take. */
static uint64_t key_of(const profi_map *table, const profi_operation *kernel)
{
    const profi_shape *shape = &kernel->shape;
    uint64_t key = cli_shape_hash(kernel) * PROFI_GOLDEN_RATIO + kernel->symbol->id;
    for (const profi_kernel_totals *row; (row = profi_map_get(table, key)); key++)
        if (row->symbol == kernel->symbol && !memcmp(&row->latest.shape, shape, sizeof *shape))
            break;
    return key;
}

static void on_operation(void *table, const profi_origin *origin, const profi_operation *kernel)
{
    (void)origin;
    if (kernel->kind != PROFI_KERNEL)
        return;
    uint64_t key = key_of(table, kernel);
    profi_operation shapeless;
    if (((profi_map *)table)->count >= MOST_ROWS && !profi_map_get(table, key)) {
        shapeless = *kernel;
        shapeless.shape = (profi_shape){0};
        kernel = &shapeless;
        key = key_of(table, kernel);
    }
    profi_kernel_totals *row = cli_map_entry(table, key, sizeof *row);
    row->symbol = kernel->symbol;
    profi_kernel_totals_add(row, kernel, NULL);
}

profi_sink cli_shapes_sink(profi_map *table)
{
    return (profi_sink){table, .operation = on_operation};
}
