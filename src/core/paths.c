#include "core/paths.h"

#include <stdlib.h>

void profi_paths_destroy(profi_paths *paths)
{
    profi_map_free(&paths->children, free);
}

const profi_path *profi_paths_add(profi_paths *paths, const profi_path *parent, prof_name *name)
{
    profi_budget *budget = paths->names->budget;
    if (!name->in_tree) {
        name->in_tree = true; /* its deposit pays */
    } else if (name == paths->names->other) {
        if (!profi_budget_grow(budget, PROFI_PATH_COST))
            return NULL;
    } else if (!profi_budget_admit(budget, PROFI_PATH_COST)) {
        return profi_paths_child(paths, parent, profi_names_fold(paths->names));
    }

    profi_path *path = malloc(sizeof *path);
    if (!path)
        return NULL;
    *path = (profi_path){.parent = parent, .name = name, .id = paths->children.count + 1};
    for (const profi_path *above = parent; above; above = above->parent)
        path->recursive |= above->name == name;
    if (!profi_map_make_room(&paths->children) || !paths->accept(paths->context, path)) {
        free(path);
        return NULL;
    }
    profi_map_put(&paths->children, profi_map_key(parent->id, name->id), path);
    return path;
}
