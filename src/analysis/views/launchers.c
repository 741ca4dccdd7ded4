#include "analysis/views/launchers.h"

#include "analysis/views/tree.h"
#include "analysis/views/views.h"

#define PATH_TEXT_BYTES 1024

static char *prepend(char *start, const char *piece)
{
    for (size_t left = strlen(piece); left;)
        *--start = piece[--left];
    return start;
}

/* A path that is too long loses its outer regions. Returns where in `text` it begins. */
static const char *path_text(const profi_vector *branches, size_t index, char text[PATH_TEXT_BYTES])
{
    static const char separator[] = " > ", gap[] = "...";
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

static void add_launcher(const profi_map *rows, const profi_map *table, const char *path)
{
    const profi_kernel_totals *kernel;
    for (uint32_t cursor = 0; (kernel = profi_map_next(table, &cursor));) {
        prof_sample *row = profi_map_get(rows, kernel->symbol->id);
        prof_sample *child = profi_sample_add_child(row, PROF_SOURCE_REGION, path, "");
        profi_sample_add_uint(child, "calls", kernel->durations.count);
        profi_distribution_describe_ns(&kernel->durations, (uint64_t)kernel->durations.sum.integer,
                                       PROFI_STATISTIC_NAMES("gpu_ns"), child);
    }
}

static bool merge_kernels(const profi_branch *branch, profi_map *table)
{
    bool merged = true;
    for (size_t i = 0; merged && i < profi_branch_path_count(branch); i++)
        merged = profi_kernels_merge(table, &profi_branch_path(branch, i)->kernels, NULL);
    return merged;
}

void profi_kernels_add_launchers(const profi_totals *totals, prof_sample *kernels)
{
    profi_map rows = {0};
    profi_vector branches = {0};
    bool complete = profi_tree_build(totals, &branches);
    for (size_t i = 0; i < prof_sample_child_count(kernels); i++) {
        prof_sample *row = profi_vector_pointer(&kernels->children, i);
        const prof_name *symbol = profi_names_find(totals->names, row->detail, strlen(row->detail));
        complete &= profi_map_put(&rows, symbol->id, row);
    }
    add_launcher(&rows, &totals->other_kernels, PROFI_NO_REGION_NAME);
    for (size_t i = 1; complete && i < branches.count; i++) {
        profi_map table = {0};
        char text[PATH_TEXT_BYTES];
        complete = merge_kernels(profi_branch_at(&branches, i), &table);
        if (table.count)
            add_launcher(&rows, &table, path_text(&branches, i, text));
        profi_kernels_free(&table);
    }
    for (size_t i = 0; i < prof_sample_child_count(kernels); i++)
        profi_sort_rows(profi_vector_pointer(&kernels->children, i), "gpu_ns.total");
    if (!complete)
        profi_sample_spoil(kernels);
    profi_tree_free(&branches);
    profi_map_free(&rows, NULL);
}
