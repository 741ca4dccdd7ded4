/* Samples of settled totals. Each result goes through profi_sample_finish(). */
#pragma once

#include "analysis/totals/totals.h"
#include "analysis/views/open.h"
#include "core/run_state.h"

#define PROFI_OTHER_PATHS_NAME "(other places)"
#define PROFI_NO_REGION_NAME "(no region)"

typedef struct {
    const profi_totals *totals;
    const profi_name_totals *region; /* NULL for the whole run */
    const profi_run_state *state;
    profi_device_identity (*identify)(const void *context, uint32_t device);
    const void *context;
    const profi_open_set *open; /* one for each process, or none if they were not asked for */
    size_t open_count;
} profi_view;

/* Tells a sink which of a run's processes each record comes from. */
typedef struct {
    size_t count;
    const uint32_t *current;
} profi_processes;

/* Pieces that the views and the tables share. The sample has only the run's totals. */
prof_sample *profi_view_run(const profi_view *view);
profi_device_source profi_view_device_source(const profi_view *view);
uint64_t profi_view_communication_ns(const profi_view *view);
void profi_view_describe_losses(const profi_view *view, prof_sample *sample);
void profi_view_describe_name(const profi_view *view, const profi_name_totals *region,
                              prof_sample *sample);

prof_sample *profi_view_region(const profi_view *view);
prof_sample *profi_view_watch(const profi_view *view, const prof_name *name,
                              const profi_watch *watch);

prof_sample *profi_view_kernels(const profi_view *view);

/* The totals of the region or the run, with a child for each source line. In the first, a line's
 * children are the frames of its costliest stack. */
prof_sample *profi_view_lines(const profi_view *view);
prof_sample *profi_view_bare_lines(const profi_view *view);

/* The run's totals, with as children: the outermost regions; the devices. */
prof_sample *profi_view_tree(const profi_view *view);
prof_sample *profi_view_devices(const profi_view *view);

/* The run's totals, with a child for each kind of copy and set. */
prof_sample *profi_view_transfers(const profi_view *view);

/* The run's totals, with a child for each thing that is open. */
prof_sample *profi_view_open(const profi_view *view);

/* The losses, with a child for each source. */
prof_sample *profi_view_health(const profi_view *view);

/* A row's counter as people see it: in the tree, with the work of the helper threads beneath it. */
const prof_counter *profi_shown_counter(const prof_sample *row, const char *name);
uint64_t profi_shown_uint(const prof_sample *row, const char *name);

/* What decides a row's order in profi_sort_rows(), and the comparison for qsort(). */
typedef struct {
    uint64_t value;
    const char *name;
} profi_standing;

profi_standing profi_standing_of(const prof_sample *row, const char *counter);
int profi_standing_compare(const void *left, const void *right);

/* Sorts the rows under `parent`, at every depth, by an unsigned counter, largest first, and then by
 * name. With no counter, only the names count. */
void profi_sort_rows(prof_sample *parent, const char *counter);
