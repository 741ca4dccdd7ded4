/* Everything that is summed over a run. For one thread at a time. */
#ifndef PROFI_TOTALS_H
#define PROFI_TOTALS_H

#include "analysis/busy.h"
#include "analysis/kernel_totals.h"
#include "analysis/region_totals.h"
#include "core/sink.h"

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
    profi_work unspread_work;   /* not yet added to it and its ancestors */
    profi_map kernels;          /* launched in this region itself */
    struct profi_path_totals *next_of_name;
    struct profi_path_totals *next_unspread;
    bool has_unspread_work;
} profi_path_totals;

typedef struct {
    uint64_t count, ns, bytes;
} profi_kind_totals;

typedef struct {
    uint32_t id;
    profi_kind_totals kinds[PROFI_OPERATION_KINDS];
    profi_distribution launch_delays; /* from the launch of a single kernel to its start */
    profi_busy busy;
} profi_device_totals;

typedef struct {
    profi_names *names;
    profi_losses *losses;
    profi_vector paths; /* profi_path_totals *, by path id; the root has the work in no region */
    profi_map by_name;  /* profi_name_totals, by name id */
    profi_map other_kernels;   /* those that are in no region's table under their own name */
    profi_map transfers;       /* copies and sets, by label */
    profi_map kernel_counters; /* profi_measured_kernel, by symbol id */
    profi_map devices;
    size_t watches;
    uint64_t sync_ns;
    uint64_t disturbed; /* passes of counter collection */
    profi_path_totals *unspread;
} profi_totals;

bool profi_totals_init(profi_totals *totals, const profi_path *root, profi_names *names,
                       profi_losses *losses);
void profi_totals_destroy(profi_totals *totals);

/* The sink that feeds these totals. */
profi_sink profi_totals_sink(profi_totals *totals);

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
    const profi_name_totals *region = name ? profi_map_get(&totals->by_name, name->id) : NULL;
    return region && region->paths ? region : NULL;
}

static inline profi_path_totals *profi_totals_of_path(const profi_totals *totals, size_t id)
{
    return profi_vector_pointer(&totals->paths, id);
}

#endif
