/* The tree of regions as it is shown. A branch is usually one path. It is several where helpers'
 * regions outlived their hosts, and so moved up to join others of their name. */
#pragma once

#include "analysis/totals.h"

typedef struct {
    const profi_path *path; /* the first of its paths, for its name and flags */
    uint32_t parent;        /* lower than its own index; the root is 0 */
    profi_vector paths;     /* const profi_path_totals * */
    profi_work work;        /* what its own thread launched, nested regions included */
    profi_work helpers;     /* what the helper threads beneath it launched */
    bool shown;
} profi_branch;

/* Fills an empty vector with a profi_branch for the root and for each row. False without memory.
 * Free it either way. */
bool profi_tree_build(const profi_totals *totals, profi_vector *branches);
void profi_tree_free(profi_vector *branches);

static inline profi_branch *profi_branch_at(const profi_vector *branches, size_t index)
{
    return (profi_branch *)branches->items + index;
}
