/* The regions that launch each kernel. There can be one for each kernel in each path, so only those
 * that will be shown are summed, in a walk of their own. */
#pragma once

#include "analysis/views/table.h"

typedef struct {
    /* Of the communication kernels and of the others, only the first so many get their regions. */
    size_t most_kernels;
    /* Unless NULL, a region is summed only if its name or the kernel's holds this. */
    const char *filter;
    /* A kernel keeps so many regions, with the most time, and counts the rest in
     * `regions_left_out`. It keeps fewer if all the kernels together would have over `most_in_all`.
     */
    size_t most_each, most_in_all;
} profi_launcher_limits;

/* Gives `sink` every operation that the table's totals have summed. */
typedef prof_status profi_operation_walk(void *context, const profi_sink *sink);

/* Gives the rows of a run's table of kernels a child for each region that launched them, longest
 * total first. A child is named for its place in the tree, as in "step > forward". */
prof_status profi_kernels_add_launchers(profi_table *kernels, profi_launcher_limits limits,
                                        profi_operation_walk *walk, void *context);
