/* The region tree: one path for each chain of nested names. For one thread at a time. */
#ifndef PROFI_PATHS_H
#define PROFI_PATHS_H

#include "core/map.h"
#include "core/names.h"

/* What a path is charged: itself, and the fixed part of the totals that are kept for it. */
#define PROFI_PATH_COST 1024

typedef struct profi_path profi_path;
struct profi_path {
    const profi_path *parent; /* NULL for the root, which stands for "in no region" */
    const prof_name *name;
    uint32_t id;    /* dense; a parent's is lower than its children's */
    bool recursive; /* a region around it has the same name */
    bool unplaced;  /* it stands, under the root, for all places of its name that found no room */
};

typedef struct {
    profi_path root;
    profi_map children; /* by parent id and name id */
    profi_names *names;
    /* Sees each path before anything else does, and can refuse it. */
    bool (*accept)(void *context, const profi_path *path);
    void *context;
} profi_paths;

void profi_paths_destroy(profi_paths *paths);

const profi_path *profi_paths_add(profi_paths *paths, const profi_path *parent, prof_name *name);

/* NULL if the place is new. Most names have one, which needs no search. */
static inline const profi_path *profi_paths_find(const profi_paths *paths, const profi_path *parent,
                                                 const prof_name *name)
{
    const profi_path *first = name->first_path;
    return first && first->parent == parent && !first->unplaced
               ? first
               : profi_map_get(&paths->children, profi_map_key(parent->id, name->id));
}

/* NULL if there is no room for a new place. */
static inline const profi_path *profi_paths_child(profi_paths *paths, const profi_path *parent,
                                                  prof_name *name)
{
    const profi_path *path = profi_paths_find(paths, parent, name);
    return PROFI_LIKELY(path) ? path : profi_paths_add(paths, parent, name);
}

/* NULL if there is no room even for this. */
const profi_path *profi_paths_unplaced(profi_paths *paths, prof_name *name, bool recursive);

#endif
