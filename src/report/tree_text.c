/* The tree of regions in the text report. */
#include "report/text.h"

#include <stdlib.h>

#define MAX_INDENT 24

/* What one pass over the tree finds, since its rows are costly to describe twice. */
typedef struct {
    uint64_t *weights; /* by index among the table's rows: the longest of a row's times */
    bool traced, has_helpers, has_events, partly_timed, has_waits;
    uint64_t outside_ns; /* the GPU time in no region */
    /* The least `outside_ns` that would explain why some region has so little work of its own. */
    uint64_t telling_outside_ns;
    uint64_t failed_launches;
} tree_survey;

static size_t index_of(const profi_table *tree, const profi_row *row)
{
    return (size_t)(row - (const profi_row *)tree->rows.items);
}

static void survey_outermost(tree_survey *survey, const prof_sample *row)
{
    uint64_t own_ns = profi_sample_uint(row, "gpu_ns.total");
    uint64_t shown_ns = profi_shown_uint(row, "gpu_ns.total");
    uint64_t others_ns = profi_sample_uint(row, "other_threads_gpu_ns.total");
    survey->traced |= prof_sample_find(row, "gpu_ns.total") != NULL;
    survey->has_helpers |= prof_sample_find(row, "all_threads_operations") != NULL;
    if (!strcmp(row->name, PROFI_NO_REGION_NAME))
        survey->outside_ns = own_ns;
    if (others_ns - PROFI_MIN(shown_ns - own_ns, others_ns) > shown_ns / 10)
        survey->telling_outside_ns = PROFI_MIN(survey->telling_outside_ns, shown_ns / 10 + 1);
}

static void survey_beneath(tree_survey *survey, profi_table *tree, const profi_row *parent)
{
    const profi_row *child;
    for (size_t i = 0; (child = profi_table_row(tree, parent, i)); i++) {
        const prof_sample *row = profi_table_sample(tree, child);
        uint64_t gpu_ns = profi_shown_uint(row, "gpu_ns.total");
        uint64_t event_ns = profi_sample_uint(row, "event_ns.total");
        uint64_t host_ns = profi_sample_uint(row, "host_ns.total");
        uint64_t timed = profi_sample_uint(row, "event_ns.count");
        survey->weights[index_of(tree, child)] = PROFI_MAX(PROFI_MAX(gpu_ns, event_ns), host_ns);
        survey->has_events |= timed != 0;
        survey->partly_timed |= timed && timed < profi_sample_uint(row, "calls");
        survey->has_waits |= prof_sample_find(row, "sync_ns.total") != NULL;
        /* A row's count takes in the regions inside it, but not its helper threads. */
        if (!parent || prof_sample_find(row, "other_threads"))
            survey->failed_launches += profi_sample_uint(row, "failed_launches");
        if (!parent)
            survey_outermost(survey, row);
        survey_beneath(survey, tree, child);
    }
}

typedef struct {
    uint64_t weight;
    size_t index;
} ranked_row;

static int heaviest_first(const void *left, const void *right)
{
    const ranked_row *a = left, *b = right;
    return a->weight != b->weight ? PROFI_ORDER(b->weight, a->weight)
                                  : PROFI_ORDER(a->index, b->index);
}

static int in_order_of_use(const void *a, const void *b)
{
    return PROFI_ORDER(((const ranked_row *)a)->index, ((const ranked_row *)b)->index);
}

/* Picks the `most` children that took longest, in their own order. Returns how many. */
static size_t pick_rows(const uint64_t *weights, size_t children, size_t most,
                        ranked_row picked[PROFI_TEXT_MOST_SIBLINGS + 1])
{
    size_t count = 0;
    for (size_t i = 0; most && i < children; i++) {
        picked[count] = (ranked_row){weights[i], i};
        if (count < most || picked[count].weight > picked[count - 1].weight)
            qsort(picked, count + 1, sizeof *picked, heaviest_first);
        count += count < most;
    }
    qsort(picked, count, sizeof *picked, in_order_of_use);
    return count;
}

/* The column that has no counter is the host time's share of the run. */
static void write_region_cells(FILE *out, const profi_text_column *columns, const prof_sample *row,
                               uint64_t run_ns)
{
    const prof_counter *host = prof_sample_find(row, "host_ns.total");
    for (; columns->heading; columns++)
        if (columns->counter)
            profi_text_cells(out, (profi_text_column[]){*columns, {0}}, row);
        else if (host && run_ns)
            fprintf(out, " %9.1f%%", 100 * (double)host->value.u / (double)run_ns);
        else
            fprintf(out, PROFI_CELL, "-");
}

static void write_branch(FILE *out, profi_report_data *report, const profi_text_column *columns,
                         const uint64_t *weights, const profi_row *parent, int depth,
                         size_t *rows_left)
{
    profi_table *tree = &report->tree;
    size_t children = profi_table_count(tree, parent);
    if (!children)
        return;
    const profi_row *first = profi_table_row(tree, parent, 0);
    ranked_row picked[PROFI_TEXT_MOST_SIBLINGS + 1];
    size_t most = PROFI_MIN(*rows_left, profi_text_most_rows(report, PROFI_TEXT_MOST_SIBLINGS));
    bool sorted = report->sorted;
    size_t count = sorted ? PROFI_MIN(most, children)
                          : pick_rows(weights + index_of(tree, first), children, most, picked);
    int indent = 2 + 2 * PROFI_MIN(depth, MAX_INDENT);
    *rows_left -= count;
    for (size_t i = 0; i < count; i++) {
        const profi_row *child = first + (sorted ? i : picked[i].index);
        const prof_sample *row = profi_table_sample(tree, child);
        write_region_cells(out, columns, row, profi_sample_uint(tree->head, "run_ns"));
        fprintf(out, "%*s%s\n", indent, "", profi_label_of(row->name).text);
        write_branch(out, report, columns, weights, child, depth + 1, rows_left);
    }
    if (count < children) {
        profi_text_cells(out, columns, NULL);
        fprintf(out, "%*s... and %zu more\n", indent, "", children - count);
    }
}

static void write_surveyed(FILE *out, profi_report_data *report, const tree_survey *survey)
{
    if (!profi_table_count(&report->tree, NULL)) {
        fputs("\nNo regions to show.\n", out);
        return;
    }
    bool traced = survey->traced, partly_timed = survey->partly_timed;
    bool with_others = survey->outside_ns >= survey->telling_outside_ns;
    const profi_text_column columns[] = {
        {"calls", "calls", true},
        {"host", "host_ns.total", true},
        {"of run", NULL, true},
        {"self", "self_ns", true},
        {"host/call", "host_ns.mean", !traced},
        {"events", "event_ns.total", survey->has_events},
        {"timed", "event_ns.count", partly_timed},
        {"gpu", "gpu_ns.total", traced},
        {"gpu/call", "gpu_ns.mean", traced},
        {"other gpu", "other_threads_gpu_ns.total", with_others},
        {"sync", "sync_ns.total", survey->has_waits},
        {"gpu ops", "operations", traced},
        {0},
    };
    profi_text_title(out, report, "Regions");
    profi_text_headings(out, columns, "region");
    size_t rows_left = report->top ? SIZE_MAX : PROFI_TEXT_MOST_ROWS;
    write_branch(out, report, columns, survey->weights, NULL, 0, &rows_left);
    if (partly_timed)
        fputs("  timed: the calls that the column \"events\" covers\n", out);
    if (survey->has_helpers)
        fputs("  " PROFI_HELPERS_NAME
              ": their work counts in the gpu columns of the regions above\n",
              out);
    if (with_others)
        fputs("  other gpu: work launched meanwhile by threads that were in no region\n", out);
}

uint64_t profi_text_tree(FILE *out, profi_report_data *report)
{
    tree_survey survey = {calloc(report->tree.rows.count + 1, sizeof *survey.weights),
                          .telling_outside_ns = UINT64_MAX};
    if (!survey.weights) {
        report->tree.out_of_memory = true;
        return 0;
    }
    survey_beneath(&survey, &report->tree, NULL);
    write_surveyed(out, report, &survey);
    free(survey.weights);
    return survey.failed_launches;
}
