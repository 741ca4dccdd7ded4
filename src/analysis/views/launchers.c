#include "analysis/views/launchers.h"

#include "analysis/views/tree.h"

#include <stdlib.h>

#define PATH_TEXT_BYTES 1024
#define OTHER_PATHS UINT32_MAX /* the branch of the launchers that find no room */

typedef struct {
    uint32_t kernel; /* the item of its row */
    uint32_t branch; /* 0 for no region */
    profi_distribution durations;
} launcher;

typedef struct {
    uint32_t first, count, left_out; /* of the launchers */
    bool matches;                    /* the filter */
} launched_kernel;

/* The one item of the new table. Its rows have the kernels' items, and then one for each launcher.
 */
typedef struct {
    profi_table kernels;
    profi_vector by_item;   /* launched_kernel */
    profi_vector launchers; /* launcher */
    profi_vector branches;
} launcher_table;

typedef struct {
    uint32_t branch;
    bool matches;
} path_place;

typedef struct {
    launcher_table *table;
    profi_map items;    /* of the chosen kernels, plus 1, as pointers; by symbol id */
    profi_map numbers;  /* of the launchers, from 1, as pointers; by item and branch */
    profi_vector paths; /* path_place, by path id */
    bool out_of_memory;
} launcher_search;

static char *prepend(char *start, const char *piece)
{
    for (size_t left = strlen(piece); left;)
        *--start = piece[--left];
    return start;
}

/* A path that is too long loses its outer regions. The result may lie anywhere in `text`. */
static const char *path_text(const profi_vector *branches, size_t index, char text[PATH_TEXT_BYTES])
{
    static const char separator[] = " > ", gap[] = "...";
    if (!index || index == OTHER_PATHS)
        return index ? PROFI_OTHER_PATHS_NAME : PROFI_NO_REGION_NAME;
    char *start = text + PATH_TEXT_BYTES - 1;
    *start = '\0';
    for (; index; index = profi_branch_at(branches, index)->parent) {
        profi_label label = profi_label_of(profi_branch_at(branches, index)->path->name->text);
        if (*start)
            start = prepend(start, separator);
        bool fits = (size_t)(start - text) >= strlen(label.text) + sizeof separator + sizeof gap;
        start = prepend(start, fits ? label.text : gap);
        if (!fits)
            break;
    }
    return start;
}

static launched_kernel *kernel_at(const launcher_table *table, uint32_t item)
{
    return (launched_kernel *)table->by_item.items + item;
}

static launcher *launcher_at(const launcher_table *table, size_t index)
{
    return (launcher *)table->launchers.items + index;
}

/* ---- Summing ---- */

static bool choose_kernels(launcher_search *search, const profi_launcher_limits *limits)
{
    profi_table *kernels = &search->table->kernels;
    if (!profi_vector_extend(&search->table->by_item, sizeof(launched_kernel),
                             kernels->items.count))
        return false;
    size_t found[2] = {0};
    const profi_row *row;
    for (size_t i = 0; (row = profi_table_row(kernels, NULL, i)); i++) {
        if (found[row->communication]++ >= limits->most_kernels)
            continue;
        const prof_sample *sample = profi_table_sample(kernels, row);
        const prof_name *symbol =
            profi_names_find(kernels->view.totals->names, sample->detail, strlen(sample->detail));
        if (!symbol ||
            !profi_map_put(&search->items, symbol->id, (void *)(row->item + (uintptr_t)1)))
            return false;
        kernel_at(search->table, row->item)->matches =
            !limits->filter || strcasestr(sample->name, limits->filter);
    }
    return true;
}

static bool place_paths(launcher_search *search, const char *filter)
{
    const profi_totals *totals = search->table->kernels.view.totals;
    profi_vector *branches = &search->table->branches;
    if (!profi_tree_build(totals, branches) ||
        !profi_vector_extend(&search->paths, sizeof(path_place), totals->paths.count))
        return false;
    path_place *places = search->paths.items;
    for (uint32_t index = 0; index < branches->count; index++) {
        const profi_branch *branch = profi_branch_at(branches, index);
        char text[PATH_TEXT_BYTES];
        path_place place = {index, filter && strcasestr(path_text(branches, index, text), filter)};
        if (!index)
            places[0] = place;
        for (size_t i = 0; i < profi_branch_path_count(branch); i++)
            places[profi_branch_path(branch, i)->path->id] = place;
    }
    return true;
}

/* NULL if this pair is not wanted, or without memory. */
static profi_distribution *durations_of(launcher_search *search, const prof_name *symbol,
                                        size_t path_id)
{
    uintptr_t found = (uintptr_t)profi_map_get(&search->items, symbol->id);
    if (!found || path_id >= search->paths.count)
        return NULL;
    launcher_table *table = search->table;
    uint32_t item = (uint32_t)found - 1;
    path_place place = ((const path_place *)search->paths.items)[path_id];
    if (!place.matches && !kernel_at(table, item)->matches)
        return NULL;
    uint64_t key = profi_map_key(item, place.branch);
    uintptr_t number = (uintptr_t)profi_map_get(&search->numbers, key);
    if (!number && !profi_budget_charge(table->kernels.view.totals->names->budget,
                                        PROFI_FOR_DETAILS, sizeof(launcher) + PROFI_ROW_OVERHEAD)) {
        key = profi_map_key(item, place.branch = OTHER_PATHS);
        number = (uintptr_t)profi_map_get(&search->numbers, key);
    }
    if (!number) {
        launcher *added = profi_vector_push(&table->launchers, sizeof *added);
        if (added)
            *added = (launcher){item, .branch = place.branch};
        number = table->launchers.count;
        search->out_of_memory |= !added || !profi_map_put(&search->numbers, key, (void *)number);
    }
    return search->out_of_memory ? NULL : &launcher_at(table, number - 1)->durations;
}

static void on_operation(void *search, const profi_origin *origin, const profi_operation *operation)
{
    profi_distribution *durations =
        operation->kind == PROFI_KERNEL
            ? durations_of(search, operation->symbol, origin ? origin->path->id : 0)
            : NULL;
    if (durations)
        profi_distribution_add_ns(durations, operation->end_ns - operation->start_ns, NULL);
}

/* A small tree's totals still have each kernel in its path, which saves the walk. */
static bool merge_from_totals(launcher_search *search)
{
    const profi_totals *totals = search->table->kernels.view.totals;
    if (totals->pooled || profi_map_get(&totals->other_kernels, totals->names->other->id))
        return false;
    for (size_t id = 0; id < totals->paths.count; id++) {
        const profi_map *rows =
            id ? &profi_totals_of_path(totals, id)->kernels : &totals->other_kernels;
        const profi_kernel_totals *row;
        for (uint32_t cursor = 0; (row = profi_map_next(rows, &cursor));) {
            profi_distribution *durations = durations_of(search, row->symbol, id);
            if (durations)
                profi_distribution_merge(durations, &row->durations, PROF_COUNTER_UNSIGNED_INT);
        }
    }
    return true;
}

/* ---- The table ---- */

static int by_kernel_then_longest(const void *left, const void *right)
{
    const launcher *a = left, *b = right;
    int order = PROFI_ORDER(a->kernel, b->kernel);
    order = order ? order : PROFI_ORDER(b->durations.sum.integer, a->durations.sum.integer);
    return order ? order : PROFI_ORDER(a->branch, b->branch);
}

static size_t count_kept(const launcher_table *table, size_t most_each)
{
    size_t kept = 0;
    for (uint32_t item = 0; item < table->by_item.count; item++)
        kept += PROFI_MIN(kernel_at(table, item)->count, most_each);
    return kept;
}

static void keep_longest(launcher_table *table, const profi_launcher_limits *limits)
{
    profi_vector *all = &table->launchers;
    if (!all->count)
        return;
    qsort(all->items, all->count, sizeof(launcher), by_kernel_then_longest);
    for (size_t i = 0; i < all->count; i++)
        kernel_at(table, launcher_at(table, i)->kernel)->count++;
    size_t most = PROFI_MIN(limits->most_each, table->branches.count);
    while (most > 1 && count_kept(table, most) > limits->most_in_all)
        most -= most / 8 + 1;

    size_t from = 0, kept = 0;
    for (uint32_t item = 0; item < table->by_item.count; item++) {
        launched_kernel *kernel = kernel_at(table, item);
        kernel->first = (uint32_t)kept;
        for (size_t i = 0; i < kernel->count; i++, from++)
            if (i < most)
                *launcher_at(table, kept++) = *launcher_at(table, from);
            else
                profi_histogram_free(&launcher_at(table, from)->durations.histogram, NULL);
        kernel->left_out = kernel->count - (uint32_t)(kept - kernel->first);
        kernel->count -= kernel->left_out;
    }
    all->count = kept;
    profi_vector_shrink(all, sizeof(launcher));
}

static void describe(const profi_table *outer, uint32_t item, prof_sample *parent)
{
    const launcher_table *table = outer->items.items;
    size_t index = prof_sample_child_count(parent);
    if (item < table->by_item.count) {
        table->kernels.describe(&table->kernels, item, parent);
        if (kernel_at(table, item)->left_out && prof_sample_child(parent, index))
            profi_sample_add_uint(profi_vector_pointer(&parent->children, index),
                                  "regions_left_out", kernel_at(table, item)->left_out);
        return;
    }
    const launcher *each = launcher_at(table, item - table->by_item.count);
    char text[PATH_TEXT_BYTES];
    prof_sample *row = profi_sample_add_child(parent, PROF_SOURCE_REGION,
                                              path_text(&table->branches, each->branch, text), "");
    profi_sample_add_uint(row, "calls", each->durations.count);
    profi_distribution_describe_ns(&each->durations, (uint64_t)each->durations.sum.integer,
                                   PROFI_STATISTIC_NAMES("gpu_ns"), row);
}

static bool add_rows(profi_table *outer, const launcher_table *table)
{
    size_t kernel_count = profi_table_count(outer, NULL), start = outer->rows.count;
    if (!profi_vector_extend(&outer->rows, sizeof(profi_row), start + table->launchers.count))
        return false;
    profi_row *rows = outer->rows.items;
    for (size_t i = 0; i < table->launchers.count; i++)
        rows[start + i].item = (uint32_t)(table->by_item.count + i);
    for (size_t i = 1; i <= kernel_count; i++) {
        rows[i].first_child = (uint32_t)start + kernel_at(table, rows[i].item)->first;
        rows[i].child_count = kernel_at(table, rows[i].item)->count;
    }
    return true;
}

static void free_table(profi_vector *items)
{
    launcher_table *table = items->items;
    for (size_t i = 0; i < table->launchers.count; i++)
        profi_histogram_free(&launcher_at(table, i)->durations.histogram, NULL);
    profi_vector_free(&table->launchers);
    profi_vector_free(&table->by_item);
    profi_tree_free(&table->branches);
    profi_table_free(&table->kernels);
    profi_vector_free(items);
}

prof_status profi_kernels_add_launchers(profi_table *kernels, profi_launcher_limits limits,
                                        profi_operation_walk *walk, void *context)
{
    profi_table outer = {kernels->view, profi_view_run(&kernels->view), .describe = describe,
                         .free_items = free_table};
    if (!profi_vector_assign(&outer.rows, &kernels->rows, sizeof(profi_row)) ||
        !profi_vector_extend(&outer.items, sizeof(launcher_table), 1)) {
        outer.free_items = NULL;
        profi_table_free(&outer);
        return PROFI_FAIL_NO_MEMORY();
    }
    launcher_search search = {.table = outer.items.items};
    search.table->kernels = *kernels;
    *kernels = outer;

    prof_status status = PROF_OK;
    search.out_of_memory =
        !choose_kernels(&search, &limits) || !place_paths(&search, limits.filter);
    if (!search.out_of_memory && search.items.count && !merge_from_totals(&search))
        status = walk(context, &(profi_sink){&search, .operation = on_operation});
    profi_map_free(&search.items, NULL);
    profi_map_free(&search.numbers, NULL);
    profi_vector_free(&search.paths);
    if (status != PROF_OK)
        return status;
    if (search.out_of_memory || search.table->kernels.out_of_memory)
        return PROFI_FAIL_NO_MEMORY();
    keep_longest(search.table, &limits);
    return add_rows(kernels, search.table) ? PROF_OK : PROFI_FAIL_NO_MEMORY();
}
