/* Everything that is summed over a run. For one thread at a time. */
#pragma once

#include "analysis/names/communication.h"
#include "analysis/totals/busy.h"
#include "analysis/totals/collectives.h"
#include "analysis/totals/counters.h"
#include "analysis/totals/distribution.h"
#include "analysis/totals/hosts.h"
#include "core/arena.h"
#include "core/sink.h"

typedef enum {
    PROFI_HOST_TIME,
    PROFI_EVENT_TIME,
    PROFI_GPU_TIME,
    PROFI_SPAN_TIME,
    PROFI_OTHER_THREADS_TIME,
    PROFI_TIMES
} profi_time;

/* The totals of a set of instances. All zero is the totals of none. */
typedef struct {
    uint64_t calls;
    uint64_t cut_host_ns;    /* of the instances that a window cuts, which are in no distribution */
    profi_map user_counters; /* by name id */
    struct profi_timed_amounts *amounts; /* once `flops` or `bytes` has been recorded */
    profi_distribution times[PROFI_TIMES];
    profi_work work;
} profi_region_totals;

static inline uint64_t profi_region_totals_host_ns(const profi_region_totals *totals)
{
    return (uint64_t)totals->times[PROFI_HOST_TIME].sum.integer + totals->cut_host_ns;
}

/* Returns how many values found no room. A region that `is_new` may be one of a flood of numbered
 * ones, and gets less room. */
uint64_t profi_counters_add(profi_map *counters, const profi_user_value *values, size_t count,
                            bool is_new, profi_budget *budget);

/* Adds a resolved instance's `flops` and `bytes`, if it has a GPU or event time. */
void profi_region_totals_add_rates(profi_region_totals *totals, const profi_region *region);

/* For a table of counters alone, as `user_counters` is. */
void profi_counters_describe(const profi_map *counters, prof_sample *sample);
void profi_counters_free(profi_map *counters, profi_budget *budget);

/* The target is not charged to any budget. False without memory. */
bool profi_region_totals_merge(profi_region_totals *target, const profi_region_totals *source,
                               bool with_time_and_work);

void profi_region_totals_free(profi_region_totals *totals, profi_budget *budget);

/* Gives the devices' properties. */
typedef struct {
    profi_device_identity (*identify)(const void *context, uint32_t device);
    const void *context;
} profi_device_source;

void profi_region_totals_describe(const profi_region_totals *totals, profi_device_source devices,
                                  prof_sample *sample);

/* Only `gpu_ns.total` and the counts of what was launched. */
void profi_work_describe(const profi_work *work, prof_sample *sample);

/* A sample of one instance, whose path is not used. Until it is `resolved`, its GPU work is left
 * out. */
prof_sample *profi_region_sample(const profi_region *region, const prof_name *name, bool resolved,
                                 uint64_t lost);

prof_sample *profi_tick_sample(const profi_reading *reading, uint64_t lost);

/* A row of a table of kernels, which is a profi_map by symbol id. */
typedef struct {
    profi_distribution durations;
    uint64_t bytes; /* in a table of copies and sets */
    const prof_name *symbol;
    profi_operation latest;
    /* Only in a region's own table; see shapes.h. */
    bool has_several_shapes, takes_no_more_shapes;
    profi_map shapes;
} profi_kernel_totals;

/* The launches of a kernel that gave hardware counters, and so no record. */
typedef struct {
    const prof_name *symbol;
    uint64_t launches;
    profi_map counters;
} profi_measured_kernel;

#define PROFI_KERNEL_COST (sizeof(profi_kernel_totals) + 2 * (size_t)PROFI_ROW_OVERHEAD)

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

void profi_kernel_merge(profi_kernel_totals *target, const profi_kernel_totals *source);

/* Leaves out the row of `except`, which may be NULL. False without memory. */
bool profi_kernels_merge(profi_map *target, const profi_map *source, const prof_name *except);

/* The summed time of the communication kernels. */
uint64_t profi_kernels_communication_ns(const profi_map *table);

/* Adds a child with the kernel's names, and no counters. */
prof_sample *profi_kernel_row(prof_sample *parent, const prof_name *symbol);
void profi_shape_describe(const profi_shape *shape, prof_sample *row);

/* Adds a child for the row, and returns it. */
prof_sample *profi_kernel_describe(const profi_kernel_totals *kernel, uint64_t lost,
                                   prof_sample *parent);
void profi_kernel_describe_occupancy(const profi_kernel_totals *kernel, profi_device_source devices,
                                     prof_sample *row);

/* Adds a child for each row, longest total first. */
void profi_kernels_describe(const profi_map *table, uint64_t lost, prof_sample *parent);

/* Adds each kernel's occupancy to its child. */
void profi_kernels_enrich(prof_sample *parent, const profi_map *table, const profi_names *names,
                          profi_device_source devices);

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

/* A second set of totals for one name, which its reader empties. */
typedef struct profi_watch {
    profi_region_totals totals;
    struct profi_watch *next;
} profi_watch;

typedef struct {
    const prof_name *name;
    struct profi_path_totals *paths; /* the first of the paths that end in this name */
    profi_watch *watches;
} profi_name_totals;

typedef struct profi_path_totals {
    const profi_path *path;
    profi_name_totals *name;
    uint64_t idle_leaves;       /* not yet added to its GPU times, as zeros */
    profi_region_totals totals; /* its work includes that of the regions inside it */
    struct profi_path_totals *next_of_name;
    /* What an operation touches stands together. */
    profi_map kernels; /* launched in this region itself */
    struct profi_path_totals *next_unspread;
    bool has_unspread_work;
    profi_work unspread_work; /* not yet added to it and its ancestors */
} profi_path_totals;

_Static_assert(offsetof(profi_path_totals, totals.times) % PROFI_CACHE_LINE == 0,
               "each time has a line of its own");

/* The nearest path with that name, from this one outwards, or NULL. It stays on one thread, since
 * what others launched is not part of a region's own GPU time. */
static inline const profi_path *profi_path_named(const profi_path *path, const prof_name *name)
{
    while (path && path->name != name)
        path = profi_path_outer(path);
    return path;
}

/* Each name of a region has one such path. */
static inline bool profi_path_is_first_of_name(const profi_path_totals *sums)
{
    return !sums->next_of_name && !sums->path->helpers;
}

static inline bool profi_path_is_alone_in_name(const profi_path_totals *sums)
{
    return profi_path_is_first_of_name(sums) && sums->name->paths == sums;
}

typedef struct {
    uint64_t count, ns, bytes;
} profi_kind_totals;

typedef struct {
    uint32_t id;
    profi_kind_totals kinds[PROFI_OPERATION_KINDS];
    profi_distribution launch_delays; /* from the launch of a single kernel to its start */
    profi_busy busy;
} profi_device_totals;

#define PROFI_TIMES_QUEUED 64

/* Thousands of rows outgrow the cache. Records wait in these queues, so that the rows of many can
 * be fetched at once. */
typedef struct {
    size_t operation_count, time_count;
    profi_joined operations[PROFI_MOST_JOINED];
    struct profi_queued_time {
        profi_distribution *times;
        uint64_t ns;
    } times[PROFI_TIMES_QUEUED];
} profi_totals_queues;

/* The kernels that a read must be able to find in their regions. Either member may be NULL. */
typedef struct {
    const prof_name *kernel; /* stays in the paths that launched it */
    const prof_name *region; /* each of its paths holds all that ran inside it */
} profi_unpooled;

typedef struct {
    profi_names *names;
    profi_losses *losses;
    profi_arena path_rows, name_rows;
    profi_vector paths;   /* profi_path_totals *, by path id; the root has the work in no region */
    profi_vector by_name; /* profi_name_totals *, by name id; NULL for other names */
    profi_map other_kernels;   /* those that are in no region's table under their own name */
    profi_map transfers;       /* copies and sets, by label */
    profi_map kernel_counters; /* profi_measured_kernel, by symbol id */
    profi_map stacks;          /* profi_stack_totals */
    profi_map devices;
    profi_device_totals *recent[8]; /* by the low bits of their ids */
    struct profi_accounts *accounts;
    profi_hosts hosts;
    profi_collectives collectives;
    size_t watches;
    uint64_t sync_ns;
    uint64_t disturbed; /* passes of counter collection */
    profi_path_totals *unspread;
    profi_totals_queues queues;

    /* A row for each kernel in each path is most of what a large tree costs, and few reads need
     * them. With `may_pool`, once there are many such rows, `pooled` is set and kernels go to
     * `other_kernels`. Communication kernels and `unpooled` still go to their paths. */
    bool may_pool, pooled;
    profi_unpooled unpooled;
    size_t kernel_rows;
} profi_totals;

bool profi_totals_init(profi_totals *totals, const profi_path *root, profi_names *names,
                       profi_losses *losses);
void profi_totals_destroy(profi_totals *totals);

/* The sink that feeds these totals. */
profi_sink profi_totals_sink(profi_totals *totals);

/* Empties the tables of kernels and transfers, and returns a sink that must be given every
 * operation again, many at a time. Kernels are then pooled, but for `unpooled`; or not at all, if
 * that names nothing. */
profi_sink profi_totals_refill_kernels(profi_totals *totals, profi_unpooled unpooled);

/* Brings every figure up to date. Needed before any is read. */
void profi_totals_settle(profi_totals *totals);

/* False without memory. */
bool profi_totals_watch(profi_totals *totals, const prof_name *name, profi_watch *watch);
void profi_totals_unwatch(profi_totals *totals, const prof_name *name, profi_watch *watch);

/* Memory that is not charged to the budget. */
uint64_t profi_totals_working_bytes(const profi_totals *totals);

/* NULL unless a region of this name has been opened. */
static inline const profi_name_totals *profi_totals_of_name(const profi_totals *totals,
                                                            const prof_name *name)
{
    const profi_name_totals *region = name && name->id < totals->by_name.count
                                          ? profi_vector_pointer(&totals->by_name, name->id)
                                          : NULL;
    return region && region->paths ? region : NULL;
}

static inline profi_path_totals *profi_totals_of_path(const profi_totals *totals, size_t id)
{
    return profi_vector_pointer(&totals->paths, id);
}
