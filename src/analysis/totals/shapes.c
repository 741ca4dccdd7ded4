#include "analysis/totals/shapes.h"

#include <stdlib.h>

/* For one kernel in one path. */
#define MOST_SHAPES 1024
/* In 32nds of the budget. Shapes leave the rest of their share to the kernels themselves. */
#define FILL (PROFI_FILL_DETAILS / 3)

/* The launches that found no room share a row whose shape is all zero, and which has no range. */
typedef struct {
    const prof_name *symbol;
    profi_shape shape;
    uint32_t device;
    uint64_t calls, total_ns, min_ns, max_ns;
} shape_row;

static const profi_shape no_shape;

static bool is_same(const profi_shape *a, const profi_shape *b)
{
    return !memcmp(a, b, sizeof *a);
}

/* Returns the row like this one. If there is none, *key is the free key that it would take. */
static shape_row *find(const profi_map *table, const shape_row *like, uint64_t *key)
{
    shape_row *row;
    *key = profi_shape_hash(&(profi_operation){.shape = like->shape}) * PROFI_GOLDEN_RATIO +
           like->symbol->id;
    while ((row = profi_map_get(table, *key)) &&
           !(row->symbol == like->symbol && is_same(&row->shape, &like->shape)))
        ++*key;
    return row;
}

static bool merge(profi_map *table, const shape_row *more, bool may_grow)
{
    uint64_t key;
    shape_row *row = find(table, more, &key);
    if (!row) {
        if (may_grow && (row = profi_map_emplace(table, key, sizeof *row)))
            *row = *more;
        return row != NULL;
    }
    row->calls += more->calls;
    row->total_ns += more->total_ns;
    row->min_ns = PROFI_MIN(row->min_ns, more->min_ns);
    row->max_ns = PROFI_MAX(row->max_ns, more->max_ns);
    return true;
}

static shape_row row_of_all(const profi_kernel_totals *kernel)
{
    const profi_distribution *times = &kernel->durations;
    return (shape_row){kernel->symbol, kernel->latest.shape,         kernel->latest.device,
                       times->count,   (uint64_t)times->sum.integer, times->min.u,
                       times->max.u};
}

/* Once one shape has been refused, all new ones are, so that no row misses some of its launches. */
static void keep(profi_kernel_totals *kernel, const shape_row *more, profi_budget *budget)
{
    if (!merge(&kernel->shapes, more, false))
        kernel->takes_no_more_shapes =
            kernel->takes_no_more_shapes || kernel->shapes.count == MOST_SHAPES ||
            !profi_budget_charge_up_to(budget, PROFI_FOR_DETAILS, FILL,
                                       sizeof *more + PROFI_ROW_OVERHEAD) ||
            !merge(&kernel->shapes, more, true);
}

void profi_shapes_add_slowly(profi_kernel_totals *row, const profi_operation *kernel,
                             profi_budget *budget)
{
    if (!row->has_several_shapes) {
        shape_row so_far = row_of_all(row);
        keep(row, &so_far, budget);
        row->has_several_shapes = true;
    }
    uint64_t ns = kernel->end_ns - kernel->start_ns;
    keep(row, &(shape_row){row->symbol, kernel->shape, kernel->device, 1, ns, ns, ns}, budget);
}

static bool gather_kernel(profi_map *table, const profi_kernel_totals *kernel)
{
    shape_row rest = row_of_all(kernel);
    const shape_row *row;
    for (uint32_t cursor = 0; (row = profi_map_next(&kernel->shapes, &cursor));) {
        if (!merge(table, row, true))
            return false;
        rest.calls -= row->calls;
        rest.total_ns -= row->total_ns;
    }
    if (kernel->has_several_shapes)
        rest.shape = no_shape;
    return !rest.calls || merge(table, &rest, true);
}

static bool gather(const profi_totals *totals, const prof_name *region, profi_map *table)
{
    for (size_t id = 1; id < totals->paths.count; id++) {
        const profi_path_totals *sums = profi_totals_of_path(totals, id);
        const profi_path *around =
            sums->kernels.count ? profi_path_named(sums->path, region) : NULL;
        const profi_kernel_totals *kernel;
        for (uint32_t cursor = 0; around && (kernel = profi_map_next(&sums->kernels, &cursor));)
            if (!gather_kernel(table, kernel))
                return false;
    }
    return true;
}

static int longest_first(const void *left, const void *right)
{
    const shape_row *a = *(void *const *)left, *b = *(void *const *)right;
    int order = PROFI_ORDER(b->total_ns, a->total_ns);
    order = order ? order : strcmp(a->symbol->text, b->symbol->text);
    return order ? order : memcmp(&a->shape, &b->shape, sizeof a->shape);
}

static void describe(const shape_row *row, const profi_view *view, prof_sample *sample)
{
    profi_sample_add_uint(sample, "calls", row->calls);
    profi_sample_add_uint(sample, "gpu_ns.total", row->total_ns);
    profi_sample_add_uint(sample, "gpu_ns.mean", (row->total_ns + row->calls / 2) / row->calls);
    if (is_same(&row->shape, &no_shape))
        return;
    profi_sample_add_uint(sample, "gpu_ns.min", row->min_ns);
    profi_sample_add_uint(sample, "gpu_ns.max", row->max_ns);
    profi_shape_describe(&row->shape, sample);
    profi_device_identity device = view->identify(view->context, row->device);
    profi_derive_occupancy(sample, &row->shape, &device);
}

prof_sample *profi_view_shapes(const profi_view *view)
{
    prof_sample *parent = profi_view_region(view);
    profi_map table = {0};
    profi_vector sorted = {0};
    if (!gather(view->totals, view->region->name, &table) ||
        !profi_map_sorted(&table, longest_first, &sorted))
        profi_sample_spoil(parent);
    for (size_t i = 0; i < sorted.count; i++) {
        const shape_row *row = profi_vector_pointer(&sorted, i);
        prof_sample *sample = profi_kernel_row(parent, row->symbol);
        describe(row, view, sample);
        profi_sample_add_uint(sample, "lost", profi_run_state_lost(view->state));
    }
    profi_vector_free(&sorted);
    profi_map_free(&table, free);
    return parent;
}
