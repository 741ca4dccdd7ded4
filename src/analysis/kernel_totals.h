/* Tables of kernels, by symbol. A profi_map that is all zero is an empty table. */
#ifndef PROFI_KERNEL_TOTALS_H
#define PROFI_KERNEL_TOTALS_H

#include "analysis/distribution.h"
#include "analysis/region_totals.h"
#include "core/sink.h"

typedef struct {
    profi_distribution durations;
    uint64_t bytes; /* in a table of copies and sets */
    const prof_name *symbol;
    profi_operation latest;
} profi_kernel_totals;

/* The launches of a kernel that gave hardware counters, and so no record. */
typedef struct {
    const prof_name *symbol;
    uint64_t launches;
    profi_map counters;
} profi_measured_kernel;

#define PROFI_KERNEL_COST (sizeof(profi_kernel_totals) + 2 * (size_t)PROFI_ENTRY_OVERHEAD)

/* Adds a row, which the caller has paid for. NULL without memory. */
profi_kernel_totals *profi_kernels_add(profi_map *table, const prof_name *symbol);

/* Ties are broken, so that the order in which records come changes nothing. */
static inline bool profi_operation_is_later(const profi_operation *a, const profi_operation *b)
{
    if (PROFI_LIKELY(a->start_ns != b->start_ns))
        return a->start_ns > b->start_ns;
    size_t from = offsetof(profi_operation, shape);
    return memcmp((const char *)a + from, (const char *)b + from, sizeof *a - from) >= 0;
}

static inline void profi_kernel_totals_add(profi_kernel_totals *kernel,
                                           const profi_operation *operation, profi_budget *budget)
{
    profi_distribution_add_ns(&kernel->durations, operation->end_ns - operation->start_ns, budget);
    kernel->bytes += operation->bytes;
    if (profi_operation_is_later(operation, &kernel->latest))
        kernel->latest = *operation;
}

/* Leaves out the row of `except`, which may be NULL. False without memory. */
bool profi_kernels_merge(profi_map *target, const profi_map *source, const prof_name *except);

/* The summed time of the kernels that are NCCL's. */
uint64_t profi_kernels_communication_ns(const profi_map *table);

bool profi_kernel_is_communication(const char *symbol);

/* Adds a child for each row, longest total first. */
void profi_kernels_describe(const profi_map *table, uint64_t lost, prof_sample *parent);

/* Adds each kernel's occupancy to its child, and the counters of the `measured` ones to theirs. */
void profi_kernels_enrich(prof_sample *parent, const profi_map *table, const profi_names *names,
                          const profi_map *measured, profi_device_source devices);

void profi_kernels_free(profi_map *table);

/* Hashes a kernel's launch shape, or a copy's size. */
static inline uint64_t profi_shape_hash(const profi_operation *operation)
{
    const profi_shape *shape = &operation->shape;
    uint64_t hash = operation->bytes + shape->shared_bytes;
    for (size_t axis = 0; axis < PROFI_COUNT(shape->grid); axis++)
        hash = hash * PROFI_GOLDEN_RATIO + profi_map_key(shape->grid[axis], shape->block[axis]);
    return hash;
}

/* A table with a row for each kernel and launch shape. All zero is an empty one. */
typedef struct {
    profi_map rows;
    bool out_of_memory;
} profi_kernels_by_shape;

profi_sink profi_kernels_by_shape_sink(profi_kernels_by_shape *shapes);

#endif
