/* The tables of regions: by name, and as a tree. */
#include "analysis/views/table.h"
#include "analysis/views/tree.h"

#include <stdlib.h>

static void describe_name(const profi_table *table, uint32_t item, prof_sample *parent)
{
    const profi_name_totals *name = profi_totals_of_path(table->view.totals, item)->name;
    profi_view_describe_name(
        &table->view, name,
        profi_sample_add_child(parent, PROF_SOURCE_REGION, name->name->text, ""));
}

static bool has_counters(const profi_name_totals *name)
{
    const profi_path_totals *sums = name->paths;
    while (sums && !sums->totals.user_counters.count)
        sums = sums->next_of_name;
    return sums != NULL;
}

profi_table profi_table_of_regions(const profi_view *view)
{
    profi_table table = {*view, profi_view_run(view), .describe = describe_name};
    for (uint32_t id = 1; id < view->totals->paths.count; id++) {
        const profi_path_totals *sums = profi_totals_of_path(view->totals, id);
        if (profi_path_is_first_of_name(sums))
            profi_table_add(&table, (profi_row){id, .has_counters = has_counters(sums->name)});
    }
    return table;
}

/* In the tree, an item is the index of a branch, or one of these. */
#define NO_REGION 0
#define OTHER_PATHS UINT32_MAX

static void describe_paths(const profi_view *view, const profi_branch *branch, prof_sample *row)
{
    size_t count = profi_branch_path_count(branch);
    profi_region_totals sum = {0};
    for (size_t i = 0; count > 1 && i < count; i++)
        if (!profi_region_totals_merge(&sum, &profi_branch_path(branch, i)->totals, true))
            profi_sample_spoil(row);
    profi_region_totals_describe(count > 1 ? &sum : &profi_branch_path(branch, 0)->totals,
                                 profi_view_device_source(view), row);
    profi_region_totals_free(&sum, NULL);
}

/* What happens inside an open or partly measured instance is in the totals, though the instance is
 * not. A figure that relates the two is given only while such instances are a hundredth or less. */
static bool is_negligible(uint64_t part, uint64_t whole)
{
    return part <= whole / 100;
}

static void describe_branch(const profi_view *view, const profi_branch *branch, prof_sample *row)
{
    if (branch->path->helpers) {
        profi_sample_add_uint(row, "other_threads", 1);
        profi_work_describe(&branch->extras->helpers_work, row);
    } else {
        describe_paths(view, branch, row);
    }
    bool has_closed = is_negligible(branch->open_ns, profi_sample_uint(row, "host_ns.total"));
    if (branch->helpers.operations) {
        uint64_t ns = branch->own.gpu_ns + branch->helpers.gpu_ns;
        uint64_t calls = profi_sample_uint(row, "calls");
        profi_sample_add_uint(row, "all_threads_gpu_ns.total", ns);
        uint64_t whole = profi_sample_uint(row, "gpu_ns.count");
        if (calls && has_closed && is_negligible(calls - whole, calls))
            profi_sample_add_uint(row, "all_threads_gpu_ns.mean", (ns + calls / 2) / calls);
        profi_sample_add_uint(row, "all_threads_operations",
                              branch->own.operations + branch->helpers.operations);
    }
    profi_view_describe_losses(view, row);
    /* Rows that outlast their parent, as spans may, leave it without a self time. */
    if (branch->self_ns >= 0 && has_closed && prof_sample_find(row, "host_ns.total"))
        profi_sample_add_uint(row, "self_ns", (uint64_t)branch->self_ns);
}

static void describe_in_tree(const profi_table *table, uint32_t item, prof_sample *parent)
{
    if (item == OTHER_PATHS) {
        profi_sample_add_child(parent, PROF_SOURCE_REGION, PROFI_OTHER_PATHS_NAME, "");
        return;
    }
    const profi_branch *branch = profi_branch_at(&table->items, item);
    prof_sample *row = profi_sample_add_child(
        parent, PROF_SOURCE_REGION,
        item == NO_REGION ? PROFI_NO_REGION_NAME : branch->path->name->text, "");
    if (item == NO_REGION) {
        profi_work_describe(&profi_totals_of_path(table->view.totals, 0)->totals.work, row);
        profi_view_describe_losses(&table->view, row);
    } else {
        describe_branch(&table->view, branch, row);
    }
}

/* A row's children stand together, so the first pass counts them and the second places them. */
typedef struct {
    profi_table *table;
    uint32_t *counts, *row_of; /* by branch; the one after the last is for OTHER_PATHS */
    uint32_t used;             /* of the rows, in the second pass */
} tree_layout;

static void place(tree_layout *layout, size_t parent, size_t own, uint32_t item)
{
    if (!layout->used) {
        layout->counts[parent]++;
        return;
    }
    profi_row *rows = layout->table->rows.items, *above = &rows[layout->row_of[parent]];
    uint32_t index = above->first_child + above->child_count++;
    rows[index] = (profi_row){item, .first_child = layout->used};
    if (item != NO_REGION) {
        layout->row_of[own] = index;
        layout->used += layout->counts[own];
    }
}

static void place_all(tree_layout *layout)
{
    const profi_vector *branches = &layout->table->items;
    size_t others = 0;
    for (uint32_t i = 1; i < branches->count; i++) {
        const profi_branch *branch = profi_branch_at(branches, i);
        if (branch->shown && branch->path->catch_all && !others)
            place(layout, 0, others = branches->count, OTHER_PATHS);
        if (branch->shown)
            place(layout, branch->path->catch_all ? others : branch->parent, i, i);
    }
    const profi_work *outside = &profi_totals_of_path(layout->table->view.totals, 0)->totals.work;
    if (profi_work_operations(outside) || outside->failed_launches)
        place(layout, 0, 0, NO_REGION);
}

static bool lay_out(profi_table *table)
{
    size_t count = table->items.count + 1;
    uint32_t *numbers = calloc(2 * count, sizeof *numbers);
    bool has_room = numbers && profi_vector_extend(&table->rows, sizeof(profi_row), count + 1);
    if (has_room) {
        tree_layout layout = {table, numbers, numbers + count, 0};
        place_all(&layout);
        ((profi_row *)table->rows.items)->first_child = 1;
        layout.used = 1 + layout.counts[0];
        place_all(&layout);
    }
    free(numbers);
    return has_room;
}

/* False without memory. */
static bool add_open_ages(const profi_view *view, const profi_vector *branches)
{
    profi_map ages = {0}; /* uint64_t, by path id */
    bool has_room = true;
    for (size_t process = 0; process < view->open_count; process++) {
        const profi_vector *notes = &view->open[process].notes;
        for (size_t i = 0; has_room && i < notes->count; i++) {
            const profi_open_note *open = (const profi_open_note *)notes->items + i;
            uint64_t *ns = profi_map_ensure(&ages, open->path->id, sizeof *ns);
            if ((has_room = ns) && open->sort < PROFI_OPEN_WAIT)
                *ns += profi_open_age(open);
        }
    }
    for (size_t index = 1; ages.count && index < branches->count; index++) {
        profi_branch *branch = profi_branch_at(branches, index);
        for (size_t i = 0; i < profi_branch_path_count(branch); i++) {
            const uint64_t *ns = profi_map_get(&ages, profi_branch_path(branch, i)->path->id);
            branch->open_ns += ns ? *ns : 0;
        }
    }
    profi_map_free(&ages, free);
    return has_room;
}

profi_table profi_table_of_tree(const profi_view *view)
{
    profi_table table = {*view, profi_view_run(view), .describe = describe_in_tree,
                         .free_items = profi_tree_free};
    table.out_of_memory = !profi_tree_build(view->totals, &table.items) ||
                          !add_open_ages(view, &table.items) || !lay_out(&table);
    return table;
}

prof_sample *profi_view_tree(const profi_view *view)
{
    return profi_table_into_sample(profi_table_of_tree(view));
}
