/* Tables of kernels, and of copies and sets. */
#include "analysis/totals/totals.h"

#include "analysis/names/demangle.h"

#include <stdlib.h>

profi_kernel_totals *profi_kernels_add(profi_map *table, const prof_name *symbol)
{
    profi_kernel_totals *kernel = profi_map_emplace(table, symbol->id, sizeof *kernel);
    if (kernel)
        kernel->symbol = symbol;
    return kernel;
}

void profi_kernel_merge(profi_kernel_totals *target, const profi_kernel_totals *source)
{
    profi_distribution_merge(&target->durations, &source->durations, PROF_COUNTER_UNSIGNED_INT);
    target->bytes += source->bytes;
    if (profi_operation_is_later(&source->latest, &target->latest))
        target->latest = source->latest;
}

bool profi_kernels_merge(profi_map *target, const profi_map *source, const prof_name *except)
{
    const profi_kernel_totals *from;
    for (uint32_t cursor = 0; (from = profi_map_next(source, &cursor));) {
        if (from->symbol == except)
            continue;
        profi_kernel_totals *to = profi_map_get(target, from->symbol->id);
        if (!to && !(to = profi_kernels_add(target, from->symbol)))
            return false;
        profi_kernel_merge(to, from);
    }
    return true;
}

uint64_t profi_kernels_communication_ns(const profi_map *table)
{
    uint64_t ns = 0;
    const profi_kernel_totals *kernel;
    for (uint32_t cursor = 0; (kernel = profi_map_next(table, &cursor));)
        if (profi_kernel_is_communication(kernel->symbol))
            ns += (uint64_t)kernel->durations.sum.integer;
    return ns;
}

static int longest_first(const void *left, const void *right)
{
    const profi_kernel_totals *a = *(void *const *)left, *b = *(void *const *)right;
    int order = PROFI_ORDER(b->durations.sum.integer, a->durations.sum.integer);
    return order ? order : strcmp(a->symbol->text, b->symbol->text);
}

void profi_shape_describe(const profi_shape *shape, prof_sample *row)
{
    static const char *const grid[] = {"grid_x", "grid_y", "grid_z"};
    static const char *const block[] = {"block_x", "block_y", "block_z"};
    for (size_t axis = 0; axis < PROFI_COUNT(grid); axis++)
        profi_sample_add_uint(row, grid[axis], shape->grid[axis]);
    for (size_t axis = 0; axis < PROFI_COUNT(block); axis++)
        profi_sample_add_uint(row, block[axis], shape->block[axis]);
    profi_sample_add_uint(row, "registers", shape->registers);
    profi_sample_add_uint(row, "shared_bytes", shape->shared_bytes);
}

static void describe_launch(const profi_operation *launch, prof_sample *row)
{
    profi_shape_describe(&launch->shape, row);
    profi_sample_add_uint(row, "device", launch->device);
    profi_sample_add_uint(row, "stream", launch->stream);
    profi_sample_add_uint(row, "communication", profi_kernel_is_communication(launch->symbol));
}

static void describe_transfer(const profi_kernel_totals *transfer, prof_sample *row)
{
    profi_sample_add_uint(row, "bytes", transfer->bytes);
    profi_sample_add_throughput(row, "throughput", transfer->bytes,
                                (uint64_t)transfer->durations.sum.integer);
}

prof_sample *profi_kernel_row(prof_sample *parent, const prof_name *symbol)
{
    char *name = profi_demangle(symbol->text);
    prof_sample *row = profi_sample_add_child(parent, PROF_SOURCE_KERNEL,
                                              name ? name : symbol->text, symbol->text);
    free(name);
    return row;
}

prof_sample *profi_kernel_describe(const profi_kernel_totals *kernel, uint64_t lost,
                                   prof_sample *parent)
{
    prof_sample *row = profi_kernel_row(parent, kernel->symbol);
    profi_sample_add_uint(row, "calls", kernel->durations.count);
    profi_distribution_describe_ns(&kernel->durations, (uint64_t)kernel->durations.sum.integer,
                                   PROFI_STATISTIC_NAMES("gpu_ns"), row);
    if (kernel->latest.kind == PROFI_KERNEL)
        describe_launch(&kernel->latest, row);
    else
        describe_transfer(kernel, row);
    profi_sample_add_uint(row, "lost", lost);
    return row;
}

void profi_kernel_describe_occupancy(const profi_kernel_totals *kernel, profi_device_source devices,
                                     prof_sample *row)
{
    profi_device_identity device = devices.identify(devices.context, kernel->latest.device);
    profi_derive_occupancy(row, &kernel->latest.shape, &device);
}

void profi_kernels_describe(const profi_map *table, uint64_t lost, prof_sample *parent)
{
    profi_vector sorted = {0};
    if (!profi_map_sorted(table, longest_first, &sorted))
        profi_sample_spoil(parent);
    for (size_t i = 0; i < sorted.count; i++)
        profi_kernel_describe(profi_vector_pointer(&sorted, i), lost, parent);
    profi_vector_free(&sorted);
}

void profi_kernels_enrich(prof_sample *parent, const profi_map *table, const profi_names *names,
                          profi_device_source devices)
{
    for (size_t i = 0; i < prof_sample_child_count(parent); i++) {
        prof_sample *row = profi_vector_pointer(&parent->children, i);
        const prof_name *symbol = profi_names_find(names, row->detail, strlen(row->detail));
        profi_kernel_describe_occupancy(profi_map_get(table, symbol->id), devices, row);
    }
}

/* Past this, new shapes of a kernel share one row, whose shape is all zero. */
#define MOST_SHAPE_ROWS 50000

/* The key of the kernel's row, or the free one that it would take. */
static uint64_t shape_key(const profi_map *table, const profi_operation *kernel)
{
    const profi_shape *shape = &kernel->shape;
    uint64_t key = profi_shape_hash(kernel) * PROFI_GOLDEN_RATIO + kernel->symbol->id;
    for (const profi_kernel_totals *row; (row = profi_map_get(table, key)); key++)
        if (row->symbol == kernel->symbol && !memcmp(&row->latest.shape, shape, sizeof *shape))
            break;
    return key;
}

static void add_by_shape(void *context, const profi_origin *origin, const profi_operation *kernel)
{
    (void)origin;
    if (kernel->kind != PROFI_KERNEL)
        return;
    profi_kernels_by_shape *shapes = context;
    profi_map *table = &shapes->rows;
    uint64_t key = shape_key(table, kernel);
    profi_operation shapeless;
    if (table->count >= MOST_SHAPE_ROWS && !profi_map_get(table, key)) {
        shapeless = *kernel;
        shapeless.shape = (profi_shape){0};
        kernel = &shapeless;
        key = shape_key(table, kernel);
    }
    profi_kernel_totals *row = profi_map_ensure(table, key, sizeof *row);
    if (!row) {
        shapes->out_of_memory = true;
        return;
    }
    row->symbol = kernel->symbol;
    profi_kernel_totals_add(row, kernel, NULL);
}

profi_sink profi_kernels_by_shape_sink(profi_kernels_by_shape *shapes)
{
    return (profi_sink){shapes, .operation = add_by_shape};
}

static void free_kernel(void *kernel)
{
    profi_histogram_free(&((profi_kernel_totals *)kernel)->durations.histogram, NULL);
    profi_map_free(&((profi_kernel_totals *)kernel)->shapes, free);
    free(kernel);
}

void profi_kernels_free(profi_map *table)
{
    profi_map_free(table, free_kernel);
}
