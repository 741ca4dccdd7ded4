/* The tree of regions as it is shown. A branch is usually one path. It is several where helpers'
 * regions outlived their hosts, and so moved up to join others of their name. */
#pragma once

#include "analysis/totals/totals.h"

typedef struct {
    uint64_t operations, gpu_ns;
} profi_launched;

/* What few branches need. */
typedef struct {
    profi_vector more_paths; /* const profi_path_totals * */
    profi_work helpers_work; /* of a branch of helpers: `own`, in full */
} profi_branch_extras;

typedef struct {
    const profi_path *path; /* the first of its paths, for its name and flags */
    uint32_t parent;        /* lower than its own index; the root is 0 */
    bool shown;
    const profi_path_totals *first; /* the totals of `path`; NULL for the root */
    profi_branch_extras *extras;    /* NULL unless it is of helpers, or has several paths */
    profi_launched own;             /* by its own thread, nested regions included */
    profi_launched helpers;         /* by the helper threads beneath it */
    int64_t self_ns;  /* its host time, less that of the branches directly beneath it */
    uint64_t open_ns; /* the ages of its open instances, for the caller to fill in */
} profi_branch;

/* Fills an empty vector with a profi_branch for the root and for each row. False without memory.
 * Free it either way. */
bool profi_tree_build(const profi_totals *totals, profi_vector *branches);
void profi_tree_free(profi_vector *branches);

static inline profi_branch *profi_branch_at(const profi_vector *branches, size_t index)
{
    return (profi_branch *)branches->items + index;
}

static inline size_t profi_branch_path_count(const profi_branch *branch)
{
    return branch->first ? 1 + (branch->extras ? branch->extras->more_paths.count : 0) : 0;
}

static inline const profi_path_totals *profi_branch_path(const profi_branch *branch, size_t index)
{
    return index ? profi_vector_pointer(&branch->extras->more_paths, index - 1) : branch->first;
}
