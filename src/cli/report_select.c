/* Sorting and filtering the rows of a report. */
#include "cli/report_parts.h"

#include <stdlib.h>

static int largest_first(const void *left, const void *right, void *counter)
{
    const prof_sample *a = *(prof_sample *const *)left, *b = *(prof_sample *const *)right;
    uint64_t of_a = profi_sample_uint(a, counter), of_b = profi_sample_uint(b, counter);
    return of_a != of_b ? PROFI_ORDER(of_b, of_a) : strverscmp(a->name, b->name);
}

void cli_sort_rows(prof_sample *parent, const char *counter)
{
    profi_vector *rows = &parent->children;
    if (rows->count)
        qsort_r(rows->items, rows->count, sizeof parent, largest_first, (void *)counter);
    for (size_t i = 0; i < rows->count; i++)
        cli_sort_rows(profi_vector_pointer(rows, i), counter);
}

enum {
    GPU,
    EVENTS,
    HOST,
    CLOCKS
};

static const char *const counters[][CLOCKS] = {
    [CLI_SORT_TOTAL] = {"gpu_ns.total", "event_ns.total", "host_ns.total"},
    [CLI_SORT_MEAN] = {"gpu_ns.mean", "event_ns.mean", "host_ns.mean"},
    [CLI_SORT_MAX] = {"gpu_ns.max", "event_ns.max", "host_ns.max"},
    [CLI_SORT_CALLS] = {"calls", "calls", "calls"},
    [CLI_SORT_HOST] = {"gpu_ns.total", NULL, "host_ns.total"},
    [CLI_SORT_NAME] = {NULL, NULL, NULL},
};

/* The one nearest to the GPU that measured anything. */
static int best_clock(const prof_sample *regions)
{
    for (int clock = GPU; clock < HOST; clock++)
        for (size_t i = 0; i < prof_sample_child_count(regions); i++)
            if (profi_sample_uint(prof_sample_child(regions, i), counters[CLI_SORT_TOTAL][clock]))
                return clock;
    return HOST;
}

void cli_report_sort(profi_report_data *report, cli_sort_key key)
{
    int clock = key == CLI_SORT_HOST ? HOST : best_clock(report->regions);
    cli_sort_rows(report->tree, counters[key][clock]);
    cli_sort_rows(report->regions, counters[key][clock]);
    cli_sort_rows(report->kernels, counters[key][GPU]);
    cli_sort_rows(report->transfers, counters[key][GPU]);
    report->sorted = true;
}

/* Returns whether any child is left. A row that matches keeps all that is inside it. */
static bool keep_matches(prof_sample *parent, const char *text)
{
    prof_sample **rows = parent->children.items;
    size_t kept = 0;
    for (size_t i = 0; i < parent->children.count; i++) {
        if (strcasestr(rows[i]->name, text) || keep_matches(rows[i], text))
            rows[kept++] = rows[i];
        else
            prof_sample_free(rows[i]);
    }
    parent->children.count = kept;
    return kept != 0;
}

void cli_report_filter(profi_report_data *report, const char *text)
{
    prof_sample *tables[] = {report->tree, report->regions, report->kernels, report->transfers,
                             report->spread};
    for (size_t i = 0; i < PROFI_COUNT(tables); i++)
        if (tables[i])
            keep_matches(tables[i], text);
}
