/* The tree of regions in the text report. */
#include "report/text.h"

#include <stdlib.h>

#define MAX_INDENT 24

enum {
    HOST_CLOCK,
    EVENT_CLOCK,
    GPU_CLOCK,
    CLOCKS
};

typedef struct {
    float ns[CLOCKS];
    bool shown;
} surveyed_row;

/* What one pass over the tree finds, since its rows are costly to describe twice. */
typedef struct {
    surveyed_row *rows;     /* by index among the table's rows */
    float whole_ns[CLOCKS]; /* the largest sum of any set of siblings */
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
    float sum_ns[CLOCKS] = {0};
    const profi_row *child;
    for (size_t i = 0; (child = profi_table_row(tree, parent, i)); i++) {
        const prof_sample *row = profi_table_sample(tree, child);
        float *ns = survey->rows[index_of(tree, child)].ns;
        ns[HOST_CLOCK] = (float)profi_sample_uint(row, "host_ns.total");
        ns[EVENT_CLOCK] = (float)profi_sample_uint(row, "event_ns.total");
        ns[GPU_CLOCK] = (float)profi_shown_uint(row, "gpu_ns.total");
        for (int clock = 0; clock < CLOCKS; clock++) {
            sum_ns[clock] += ns[clock];
            survey->whole_ns[clock] = PROFI_MAX(survey->whole_ns[clock], sum_ns[clock]);
        }
        uint64_t timed = profi_sample_uint(row, "event_ns.count");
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

/* ---- Choosing the rows ---- */

typedef struct {
    float weight;
    uint32_t depth;
    const profi_row *row;
} candidate;

/* Each clock counts by itself, or asynchronous regions would lose to any that the host waits in. */
static float weight_of(const tree_survey *survey, size_t index)
{
    float weight = 0;
    for (int clock = 0; clock < CLOCKS; clock++)
        weight = PROFI_MAX(weight,
                           survey->rows[index].ns[clock] / PROFI_MAX(survey->whole_ns[clock], 1));
    return weight;
}

static int heaviest_first(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->weight != b->weight)
        return PROFI_ORDER(b->weight, a->weight);
    return a->depth != b->depth ? PROFI_ORDER(a->depth, b->depth) : PROFI_ORDER(a->row, b->row);
}

/* Adds the children that there is room for beneath one row. None outweighs that row. */
static bool add_children(const tree_survey *survey, profi_report_data *report, candidate parent,
                         profi_vector *candidates)
{
    profi_table *tree = &report->tree;
    size_t first = candidates->count, children = profi_table_count(tree, parent.row);
    size_t kept = PROFI_MIN(children, profi_text_most_rows(report, PROFI_TEXT_MOST_SIBLINGS));
    size_t weighed = report->sorted ? kept : children;
    if (!kept)
        return true;
    if (!profi_vector_extend(candidates, sizeof(candidate), first + weighed))
        return false;
    candidate *added = (candidate *)candidates->items + first;
    for (size_t i = 0; i < weighed; i++) {
        const profi_row *child = profi_table_row(tree, parent.row, i);
        added[i] = (candidate){weight_of(survey, index_of(tree, child)), parent.depth + 1, child};
    }
    qsort(added, weighed, sizeof *added, heaviest_first);
    for (size_t i = 0; i < kept; i++)
        added[i].weight = PROFI_MIN(added[i].weight, parent.weight);
    candidates->count = first + kept;
    return true;
}

/* False without memory. */
static bool choose_rows(tree_survey *survey, profi_report_data *report)
{
    profi_vector candidates = {0};
    bool complete = add_children(survey, report, (candidate){.weight = 1}, &candidates);
    for (size_t i = 0; complete && i < candidates.count; i++)
        complete = add_children(survey, report, ((candidate *)candidates.items)[i], &candidates);
    candidate *all = candidates.items;
    if (!report->top && candidates.count > PROFI_TEXT_MOST_ROWS) {
        qsort(all, candidates.count, sizeof *all, heaviest_first);
        candidates.count = PROFI_TEXT_MOST_ROWS;
    }
    for (size_t i = 0; i < candidates.count; i++)
        survey->rows[index_of(&report->tree, all[i].row)].shown = true;
    profi_vector_free(&candidates);
    return complete;
}

/* ---- Writing ---- */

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

static void write_branch(FILE *out, profi_table *tree, const profi_text_column *columns,
                         const surveyed_row *surveyed, const profi_row *parent, int depth)
{
    int indent = 2 + 2 * PROFI_MIN(depth, MAX_INDENT);
    size_t left_out = 0;
    const profi_row *child;
    for (size_t i = 0; (child = profi_table_row(tree, parent, i)); i++) {
        if (!surveyed[index_of(tree, child)].shown) {
            left_out++;
            continue;
        }
        const prof_sample *row = profi_table_sample(tree, child);
        write_region_cells(out, columns, row, profi_sample_uint(tree->head, "run_ns"));
        fprintf(out, "%*s%s\n", indent, "", profi_label_of(row->name).text);
        write_branch(out, tree, columns, surveyed, child, depth + 1);
    }
    if (left_out) {
        profi_text_cells(out, columns, NULL);
        fprintf(out, "%*s... and %zu more\n", indent, "", left_out);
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
    write_branch(out, &report->tree, columns, survey->rows, NULL, 0);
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
    tree_survey survey = {calloc(report->tree.rows.count + 1, sizeof *survey.rows),
                          .telling_outside_ns = UINT64_MAX};
    if (!survey.rows) {
        report->tree.out_of_memory = true;
        return 0;
    }
    survey_beneath(&survey, &report->tree, NULL);
    if (choose_rows(&survey, report))
        write_surveyed(out, report, &survey);
    else
        report->tree.out_of_memory = true;
    free(survey.rows);
    return survey.failed_launches;
}
