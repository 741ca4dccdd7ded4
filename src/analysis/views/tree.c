#include "analysis/views/tree.h"

#include <stdlib.h>

#define NO_BRANCH UINT32_MAX

typedef struct {
    profi_vector *branches;
    profi_map children;  /* the index as a pointer, by parent's index and name id */
    uint32_t *branch_of; /* by path id */
} tree_builder;

/* False without memory. */
static bool has_extras(profi_branch *branch)
{
    return branch->extras || (branch->extras = calloc(1, sizeof *branch->extras));
}

static void add_work(profi_branch *branch, const profi_work *work)
{
    branch->own.operations += profi_work_operations(work);
    branch->own.gpu_ns += work->gpu_ns;
    if (branch->path->helpers)
        profi_work_add(&branch->extras->helpers_work, work);
}

/* NO_BRANCH without memory, here or for the parent. */
static uint32_t add_child(tree_builder *tree, uint32_t parent, const profi_path *path)
{
    profi_branch *added =
        parent == NO_BRANCH ? NULL : profi_vector_push(tree->branches, sizeof *added);
    if (!added)
        return NO_BRANCH;
    *added = (profi_branch){path, .parent = parent};
    return !path->helpers || has_extras(added) ? (uint32_t)tree->branches->count - 1 : NO_BRANCH;
}

/* Finds or adds the child that has the name of `path`. */
static uint32_t child_of(tree_builder *tree, uint32_t parent, const profi_path *path)
{
    uint64_t key =
        profi_map_key(path->catch_all ? NO_BRANCH - path->recursive : parent, path->name->id);
    uintptr_t index =
        parent == NO_BRANCH ? NO_BRANCH : (uintptr_t)profi_map_get(&tree->children, key);
    if (index)
        return (uint32_t)index;
    index = add_child(tree, parent, path);
    return profi_map_put(&tree->children, key, (void *)index) ? (uint32_t)index : NO_BRANCH;
}

static uint32_t parent_of(tree_builder *tree, const profi_hosts *hosts, const profi_path *path)
{
    if (!path->parent->helpers)
        return tree->branch_of[path->parent->id];
    const profi_path *host = profi_hosts_find(hosts, path);
    return host->parent ? child_of(tree, tree->branch_of[host->id], path->parent) : 0;
}

static bool has_calls(const profi_name_totals *name)
{
    const profi_path_totals *sums = name->paths;
    while (sums && !sums->totals.calls)
        sums = sums->next_of_name;
    return sums != NULL;
}

/* A path is hidden if its region was only captured there and its replays count elsewhere, since it
 * would be an empty row. */
static bool has_something(const profi_path_totals *sums)
{
    return sums->totals.calls ||
           memcmp(&sums->totals.work, &(profi_work){0}, sizeof(profi_work)) != 0 ||
           (!sums->path->helpers && !has_calls(sums->name));
}

static bool add_path(tree_builder *tree, const profi_totals *totals, size_t id)
{
    profi_path_totals *sums = profi_totals_of_path(totals, id);
    uint32_t above = parent_of(tree, &totals->hosts, sums->path);
    uint32_t index = profi_path_is_alone_in_name(sums) ? add_child(tree, above, sums->path)
                                                       : child_of(tree, above, sums->path);
    if (index == NO_BRANCH)
        return false;
    tree->branch_of[id] = index;
    profi_branch *branch = profi_branch_at(tree->branches, index);
    branch->shown = branch->shown || has_something(sums);
    uint64_t host_ns = profi_region_totals_host_ns(&sums->totals);
    profi_branch *parent = profi_branch_at(tree->branches, branch->parent);
    add_work(branch, &sums->totals.work);
    if (parent->path->helpers && !branch->path->helpers)
        add_work(parent, &sums->totals.work);
    branch->self_ns = (int64_t)((uint64_t)branch->self_ns + host_ns);
    parent->self_ns = (int64_t)((uint64_t)parent->self_ns - host_ns);
    if (branch->first)
        return has_extras(branch) && profi_vector_push_pointer(&branch->extras->more_paths, sums);
    branch->first = sums;
    return true;
}

static void pass_upwards(const profi_vector *branches)
{
    for (size_t index = branches->count - 1; index; index--) {
        const profi_branch *branch = profi_branch_at(branches, index);
        profi_branch *parent = profi_branch_at(branches, branch->parent);
        parent->shown |= branch->shown;
        parent->helpers.operations += branch->helpers.operations;
        parent->helpers.gpu_ns += branch->helpers.gpu_ns;
        if (branch->path->helpers) {
            parent->helpers.operations += branch->own.operations;
            parent->helpers.gpu_ns += branch->own.gpu_ns;
        }
    }
}

bool profi_tree_build(const profi_totals *totals, profi_vector *branches)
{
    tree_builder tree = {branches, .branch_of = calloc(totals->paths.count, sizeof(uint32_t))};
    bool built = tree.branch_of && profi_vector_extend(branches, sizeof(profi_branch), 1);
    if (built) {
        const profi_path_totals *root = profi_totals_of_path(totals, 0);
        profi_branch_at(branches, 0)->path = root->path;
        add_work(profi_branch_at(branches, 0), &root->totals.work);
    }
    for (size_t id = 1; built && id < totals->paths.count; id++)
        built = add_path(&tree, totals, id);
    if (built)
        pass_upwards(branches);
    free(tree.branch_of);
    profi_map_free(&tree.children, NULL);
    return built;
}

void profi_tree_free(profi_vector *branches)
{
    for (size_t index = 0; index < branches->count; index++) {
        profi_branch_extras *extras = profi_branch_at(branches, index)->extras;
        if (extras)
            profi_vector_free(&extras->more_paths);
        free(extras);
    }
    profi_vector_free(branches);
}
