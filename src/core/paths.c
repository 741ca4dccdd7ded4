#include "core/names.h"

#include <stdlib.h>

void profi_paths_destroy(profi_paths *paths)
{
    profi_map_free(&paths->children, free);
}

static const profi_path *add(profi_paths *paths, uint64_t key, profi_path wanted, prof_name *name,
                             profi_budget_share share)
{
    /* A name's deposit pays for its first path. */
    if (name->first_path && !profi_budget_charge(paths->names->budget, share,
                                                 PROFI_PATH_COST + profi_name_copy_cost(name)))
        return NULL;
    profi_path *path = malloc(sizeof *path);
    if (!path)
        return NULL;
    *path = wanted;
    path->name = name;
    path->id = paths->children.count + 1;
    if (!profi_map_make_room(&paths->children) || !paths->accept(paths->context, path)) {
        free(path);
        return NULL;
    }
    profi_map_put(&paths->children, key, path);
    if (!name->first_path)
        name->first_path = path;
    return path;
}

const profi_path *profi_paths_add(profi_paths *paths, const profi_path *parent, prof_name *name)
{
    if (parent->unplaced)
        return NULL;
    uint64_t key = profi_map_key(parent->id, name->id);
    profi_path wanted = {.parent = parent};
    size_t depth = 0;
    for (const profi_path *above = parent; above; above = above->parent, depth++)
        wanted.recursive |= above->name == name;
    /* A graph's regions, inside those around its launch, can be deeper than a thread's. */
    if (depth > PROF_MAX_DEPTH)
        return NULL;
    return add(paths, key, wanted, name, PROFI_FOR_NAMES);
}

const profi_path *profi_paths_unplaced(profi_paths *paths, prof_name *name, bool recursive)
{
    uint64_t key = profi_map_key(UINT32_MAX - recursive, name->id);
    const profi_path *path = profi_map_get(&paths->children, key);
    profi_path wanted = {.parent = &paths->root, .recursive = recursive, .unplaced = true};
    return path ? path : add(paths, key, wanted, name, PROFI_FOR_GROWTH);
}
