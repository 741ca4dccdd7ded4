/* Names stand last in each row, so that no name, however wide, can upset the columns. */
#include "report/report.h"

#include "analysis/lines.h"
#include "core/text.h"
#include "report/width.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define CELL " %10s"
#define CELL_COLUMNS 11
#define SHARE_COLUMNS 10
#define SHAPE_COLUMNS 34
#define NARROW_COLUMNS 120 /* below this, kernels go without their min and max */
#define MAX_KERNELS 15
#define MAX_LAUNCHERS 5
#define MAX_FAMILIES 3
#define MAX_GAPS 5
#define MAX_SIBLINGS 25
#define MAX_ROWS 200
#define MAX_INDENT 24
#define MAX_LABELLED                                                                               \
    1000 /* a label tells its kernel from this many others, and from all that are shown */

typedef struct {
    const char *heading;
    const char *counter;
    bool shown;
} text_column;

static void write_title(FILE *out, const profi_report_data *report, const char *title)
{
    fprintf(out, "\n%s%s%s\n", report->bold, title, report->plain);
}

static size_t most_rows(const profi_report_data *report, size_t usual)
{
    return report->top ? report->top : usual;
}

static void write_rest(FILE *out, size_t count, size_t shown)
{
    if (count > shown)
        fprintf(out, "  ... and %zu more\n", count - shown);
}

static void write_headings(FILE *out, const text_column *columns, const char *last)
{
    for (; columns->heading; columns++)
        if (columns->shown)
            fprintf(out, CELL, columns->heading);
    fprintf(out, "  %s\n", last);
}

/* Without a row, the cells are blank. */
static void write_cells(FILE *out, const text_column *columns, const prof_sample *row)
{
    for (; columns->heading; columns++)
        if (columns->shown)
            fprintf(out, CELL,
                    row ? profi_figure_of(profi_shown_counter(row, columns->counter)).text : "");
}

static bool any_row_has(const prof_sample *table, const char *counter)
{
    for (size_t i = 0; i < prof_sample_child_count(table); i++)
        if (prof_sample_find(prof_sample_child(table, i), counter))
            return true;
    return false;
}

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
                        ranked_row picked[MAX_SIBLINGS + 1])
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
static void write_region_cells(FILE *out, const text_column *columns, const prof_sample *row,
                               uint64_t run_ns)
{
    const prof_counter *host = prof_sample_find(row, "host_ns.total");
    for (; columns->heading; columns++)
        if (columns->counter)
            write_cells(out, (text_column[]){*columns, {0}}, row);
        else if (host && run_ns)
            fprintf(out, " %9.1f%%", 100 * (double)host->value.u / (double)run_ns);
        else
            fprintf(out, CELL, "-");
}

static void write_branch(FILE *out, profi_report_data *report, const text_column *columns,
                         const uint64_t *weights, const profi_row *parent, int depth,
                         size_t *rows_left)
{
    profi_table *tree = &report->tree;
    size_t children = profi_table_count(tree, parent);
    if (!children)
        return;
    const profi_row *first = profi_table_row(tree, parent, 0);
    ranked_row picked[MAX_SIBLINGS + 1];
    size_t most = PROFI_MIN(*rows_left, most_rows(report, MAX_SIBLINGS));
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
        write_cells(out, columns, NULL);
        fprintf(out, "%*s... and %zu more\n", indent, "", children - count);
    }
}

static void write_tree(FILE *out, profi_report_data *report, const tree_survey *survey)
{
    if (!profi_table_count(&report->tree, NULL)) {
        fputs("\nNo regions to show.\n", out);
        return;
    }
    bool traced = survey->traced, partly_timed = survey->partly_timed;
    bool with_others = survey->outside_ns >= survey->telling_outside_ns;
    const text_column columns[] = {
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
    write_title(out, report, "Regions");
    write_headings(out, columns, "region");
    size_t rows_left = report->top ? SIZE_MAX : MAX_ROWS;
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

static void write_label(FILE *out, const profi_report_data *report, const prof_sample *row)
{
    if (row->source == PROF_SOURCE_KERNEL)
        profi_write_plain(out, profi_labels_find(&report->labels, row->name));
    else
        fputs(profi_label_of(row->name).text, out);
}

/* In a sample, a user counter's total is followed by its count, min, max and mean. */
static void write_user_counter(FILE *out, const profi_report_data *report, const prof_sample *row,
                               size_t total_at)
{
    static const size_t pieces[] = {1, 0, 4, 2, 3};
    if (!prof_sample_counter(row, total_at + PROFI_COUNT(pieces) - 1))
        return; /* memory ran out while the row was described */
    for (size_t i = 0; i < PROFI_COUNT(pieces); i++) {
        prof_counter_type type = prof_sample_counter(row, total_at + 2)->type;
        bool summed_ratio =
            !pieces[i] && (type == PROF_COUNTER_PERCENT || type == PROF_COUNTER_THROUGHPUT);
        const prof_counter *statistic = prof_sample_counter(row, total_at + pieces[i]);
        fprintf(out, CELL, profi_figure_of(summed_ratio ? NULL : statistic).text);
    }
    profi_label name = profi_label_of(prof_sample_counter(row, total_at)->name);
    *strrchr(name.text, '.') = '\0';
    fputs("  ", out);
    write_label(out, report, row);
    fprintf(out, ": %s\n", name.text);
}

/* Walks the rows that may have custom counters: the regions, then the kernels. */
static const prof_sample *next_counted_row(profi_report_data *report, size_t *cursor)
{
    size_t regions = profi_table_count(&report->regions, NULL);
    for (;;) {
        size_t index = (*cursor)++;
        profi_table *table = index < regions ? &report->regions : &report->kernels;
        const profi_row *row =
            profi_table_row(table, NULL, index - (index < regions ? 0 : regions));
        if (!row || row->has_counters)
            return row ? profi_table_sample(table, row) : NULL;
    }
}

static void write_user_counters(FILE *out, profi_report_data *report)
{
    size_t found = 0;
    const prof_sample *row;
    const prof_counter *counter;
    for (size_t i = 0; (row = next_counted_row(report, &i));) {
        for (size_t at = 0; (counter = prof_sample_counter(row, at)); at++) {
            if (!counter->custom || strcmp(strrchr(counter->name, '.'), ".total") != 0)
                continue;
            if (!found) {
                write_title(out, report, "Counters");
                fprintf(out, CELL CELL CELL CELL CELL "  owner: counter\n", "count", "total",
                        "mean", "min", "max");
            }
            if (found++ < MAX_ROWS)
                write_user_counter(out, report, row, at);
        }
    }
    write_rest(out, found, MAX_ROWS);
}

static void write_verdicts(FILE *out, profi_report_data *report)
{
    static const text_column columns[] = {{"FLOP/s", "flops_per_second", true},
                                          {"bandwidth", "bandwidth", true},
                                          {"of peak", "bandwidth_of_peak", true},
                                          {0}};
    size_t found = 0;
    const prof_sample *row;
    for (size_t i = 0; (row = next_counted_row(report, &i));) {
        bool has_rate =
            prof_sample_find(row, "flops_per_second") || prof_sample_find(row, "bandwidth");
        if ((!row->verdict && !has_rate) || found++ >= MAX_ROWS)
            continue;
        if (found == 1) {
            write_title(out, report, "Speed");
            write_headings(out, columns, "owner: verdict");
        }
        write_cells(out, columns, row);
        fputs("  ", out);
        write_label(out, report, row);
        fprintf(out, "%s%s\n", row->verdict ? ": " : "", prof_sample_verdict(row));
    }
    write_rest(out, found, MAX_ROWS);
}

static void write_shape(FILE *out, const prof_sample *row)
{
    if (!profi_sample_uint(row, "grid_x")) {
        fputs(" (other shapes)", out);
        return;
    }
    static const char *const pieces[][2] = {
        {" <<<(", "grid_x"}, {",", "grid_y"},  {",", "grid_z"},        {"), (", "block_x"},
        {",", "block_y"},    {",", "block_z"}, {"), ", "shared_bytes"}};
    for (size_t i = 0; i < PROFI_COUNT(pieces); i++)
        fprintf(out, "%s%" PRIu64, pieces[i][0], profi_sample_uint(row, pieces[i][1]));
    fputs(">>>", out);
}

static bool is_narrow(const profi_report_data *report)
{
    return report->columns && report->columns < NARROW_COLUMNS;
}

static void label_kernels(profi_report_data *report)
{
    size_t found[2] = {0}, most = most_rows(report, MAX_KERNELS), counted = 0;
    const profi_row *row;
    for (size_t i = 0; (row = profi_table_row(&report->kernels, NULL, i)); i++) {
        bool in_table = found[row->communication]++ < most;
        bool in_counters = row->has_counters && counted++ < MAX_ROWS;
        if (in_table || in_counters || i < MAX_LABELLED)
            profi_labels_add(&report->labels, profi_table_sample(&report->kernels, row)->name);
    }
    size_t cells = is_narrow(report) ? 3 : 5;
    profi_labels_make(
        &report->labels,
        profi_label_width(report->columns, cells * CELL_COLUMNS + SHARE_COLUMNS +
                                               (report->by_shape ? SHAPE_COLUMNS : 0)));
}

static void write_launchers(FILE *out, const text_column *columns, const prof_sample *kernel)
{
    size_t count = prof_sample_child_count(kernel);
    for (size_t i = 0; i < count && i <= MAX_LAUNCHERS; i++) {
        write_cells(out, columns, i < MAX_LAUNCHERS ? prof_sample_child(kernel, i) : NULL);
        fprintf(out, "%*s", SHARE_COLUMNS + 2, "");
        if (i < MAX_LAUNCHERS)
            fprintf(out, "in %s\n", prof_sample_child(kernel, i)->name);
        else
            fprintf(out, "... and in %zu more\n", count - i);
    }
}

static void write_kernels(FILE *out, profi_report_data *report, bool communication)
{
    const text_column columns[] = {
        {"calls", "calls", true},
        {"total", "gpu_ns.total", true},
        {"mean", "gpu_ns.mean", true},
        {"min", "gpu_ns.min", !is_narrow(report)},
        {"max", "gpu_ns.max", !is_narrow(report)},
        {0},
    };
    double all_ns = (double)PROFI_MAX(profi_sample_uint(report->tree.head, "kernel_ns"), 1);
    size_t found = 0, most = most_rows(report, MAX_KERNELS);
    const profi_row *kernel;
    for (size_t i = 0; (kernel = profi_table_row(&report->kernels, NULL, i)); i++) {
        if (kernel->communication != communication || found++ >= most)
            continue;
        const prof_sample *row = profi_table_sample(&report->kernels, kernel);
        if (found == 1) {
            write_title(out, report, communication ? "Communication kernels" : "Kernels");
            write_headings(out, columns, " share  kernel");
        }
        write_cells(out, columns, row);
        if (prof_sample_find(row, "gpu_ns.total"))
            fprintf(out, "  %5.1f%%",
                    100 * (double)profi_sample_uint(row, "gpu_ns.total") / all_ns);
        else
            fprintf(out, "%8s", "-");
        fputs("  ", out);
        write_label(out, report, row);
        if (report->by_shape)
            write_shape(out, row);
        fputc('\n', out);
        write_launchers(out, columns, row);
    }
    write_rest(out, found, most);
}

typedef struct {
    const char *title;
    const text_column *columns;
    const char *last_heading;
    void (*write_last)(FILE *out, const prof_sample *row);
} table_layout;

static void write_table(FILE *out, const profi_report_data *report, const table_layout *layout,
                        const prof_sample *rows, size_t most)
{
    if (!prof_sample_child_count(rows))
        return;
    write_title(out, report, layout->title);
    write_headings(out, layout->columns, layout->last_heading);
    const prof_sample *row;
    for (size_t i = 0; i < most && (row = prof_sample_child(rows, i)); i++) {
        write_cells(out, layout->columns, row);
        fputs("  ", out);
        layout->write_last(out, row);
        fputc('\n', out);
    }
    write_rest(out, prof_sample_child_count(rows), most);
}

static void write_name(FILE *out, const prof_sample *row)
{
    fputs(profi_label_of(row->name).text, out);
}

static void write_name_and_detail(FILE *out, const prof_sample *row)
{
    write_name(out, row);
    if (*row->detail)
        fprintf(out, " (%s)", profi_label_of(row->detail).text);
}

static void write_collectives(FILE *out, const profi_report_data *report)
{
    const prof_sample *rows = report->collectives;
    bool timed = any_row_has(rows, "gpu_ns.total"), matched = any_row_has(rows, "wait_ns");
    const text_column columns[] = {{"calls", "calls", true},
                                   {"ranks", "ranks", true},
                                   {"mean size", "bytes.mean", true},
                                   {"gpu", "gpu_ns.total", timed},
                                   {"transfer", "transfer_ns", matched},
                                   {"waiting", "wait_ns", matched},
                                   {"bus bw", "bus_bandwidth", timed},
                                   {0}};
    write_table(out, report, &(table_layout){"NCCL calls", columns, "call", write_name}, rows,
                most_rows(report, MAX_KERNELS));
    if (matched)
        fputs("  Summed over the ranks. Where a row has no transfer, bus bw counts waiting too.\n",
              out);
    else if (timed)
        fputs("  bus bw counts waiting for other ranks too. To separate it, report on all ranks' "
              "traces.\n",
              out);
}

static void write_line(FILE *out, const prof_sample *row)
{
    profi_write_plain(out, profi_line_text(row).text);
}

static void write_lines(FILE *out, const profi_report_data *report)
{
    const prof_sample *lines = report->lines;
    bool any_wait = any_row_has(lines, "sync_ns.total");
    const text_column columns[] = {{"gpu ops", "operations", true},
                                   {"gpu", "gpu_ns.total", true},
                                   {"sync", "sync_ns.total", any_wait},
                                   {0}};
    const text_column rest[] = {{"", "no_line.operations", true},
                                {"", "no_line.gpu_ns", true},
                                {"", "no_line.sync_ns", any_wait},
                                {0}};
    write_table(out, report, &(table_layout){"Lines", columns, "line of your code", write_line},
                lines, most_rows(report, MAX_KERNELS));
    if (prof_sample_child_count(lines) && profi_sample_uint(lines, "no_line.operations")) {
        write_cells(out, rest, lines);
        fputs("  (no line of your own)\n", out);
    }
}

static void write_transfers(FILE *out, const profi_report_data *report)
{
    static const text_column columns[] = {{"calls", "calls", true},
                                          {"total", "gpu_ns.total", true},
                                          {"size", "bytes", true},
                                          {"bandwidth", "throughput", true},
                                          {0}};
    write_table(out, report, &(table_layout){"Copies and sets", columns, "operation", write_name},
                report->transfers, most_rows(report, MAX_ROWS));
}

static void write_time_summary(FILE *out, const profi_report_data *report)
{
    const prof_sample *run = report->tree.head;
    uint64_t communication_ns = profi_sample_uint(run, "communication_ns");
    const struct {
        uint64_t ns;
        const char *what;
    } pieces[] = {
        {profi_sample_uint(run, "kernel_ns") - communication_ns, "GPU: compute kernels"},
        {communication_ns, "GPU: communication kernels, waiting included"},
        {profi_sample_uint(run, "memcpy_ns") + profi_sample_uint(run, "memset_ns"),
         "GPU: copies and sets"},
        {profi_sample_uint(run, "sync_ns"), "host: blocked in synchronisation"},
    };
    if (!prof_sample_child_count(report->devices))
        return;
    write_title(out, report, "Where the time went");
    for (size_t i = 0; i < PROFI_COUNT(pieces); i++)
        if (pieces[i].ns)
            fprintf(out, CELL "  %s\n", profi_figure_ns(pieces[i].ns).text, pieces[i].what);
}

static void write_devices(FILE *out, const profi_report_data *report)
{
    static const text_column columns[] = {{"span", "span_ns", true},
                                          {"busy/span", "utilization", true},
                                          {"delay p50", "launch_delay_ns.p50", true},
                                          {"delay p99", "launch_delay_ns.p99", true},
                                          {0}};
    if (!prof_sample_child_count(report->devices))
        return;
    write_title(out, report, "Devices");
    fprintf(out, CELL CELL, "busy", "idle");
    write_headings(out, columns, "device");
    const prof_sample *row;
    for (size_t i = 0; (row = prof_sample_child(report->devices, i)); i++) {
        uint64_t busy_ns = profi_sample_uint(row, "busy_ns");
        uint64_t span_ns = profi_sample_uint(row, "span_ns");
        bool skipped = span_ns && !prof_sample_find(row, "utilization");
        fprintf(out, CELL CELL, profi_figure_ns(busy_ns).text,
                skipped ? "-" : profi_figure_ns(span_ns - busy_ns).text);
        write_cells(out, columns, row);
        fprintf(out, "  %" PRIu64 ": %s", profi_sample_uint(row, "id"),
                profi_label_of(row->name).text);
        if (skipped)
            fputs(" (idle time is unknown: recording was paused or switched off for a while)", out);
        if (profi_sample_uint(row, "late_operations"))
            fprintf(out, " (busy at least: %" PRIu64 " operations came too late to be placed)",
                    profi_sample_uint(row, "late_operations"));
        fputc('\n', out);
    }
    fputs("  delay: from a kernel's launch to its start, time in the queue included\n", out);
}

static void write_gap_region(FILE *out, const prof_sample *gap)
{
    write_name(out, gap);
    if (profi_sample_uint(gap, "already_launched"))
        fputs(" (the next operation was already launched)", out);
}

static void write_gaps(FILE *out, const profi_report_data *report)
{
    static const text_column columns[] = {{"idle", "idle_ns", true},
                                          {"at", "start_ns", true},
                                          {"device", "device", true},
                                          {"in region", "in_region_ns", true},
                                          {0}};
    write_table(
        out, report,
        &(table_layout){"Largest idle gaps", columns, "the host's region", write_gap_region},
        report->gaps, most_rows(report, MAX_GAPS));
}

static void write_processes(FILE *out, const profi_report_data *report)
{
    bool matched = any_row_has(report->processes, "wait_ns");
    const text_column columns[] = {
        {"work", "work_ns", true},       {"comm", "communication_ns", true},
        {"waiting", "wait_ns", matched}, {"awaited", "awaited_ns", matched},
        {"run", "run_ns", true},         {0}};
    static const text_column spread[] = {{"processes", "processes", true},
                                         {"min", "work_ns.min", true},
                                         {"median", "work_ns.median", true},
                                         {"max", "work_ns.max", true},
                                         {0}};
    const prof_sample *all = report->processes;
    write_table(out, report,
                &(table_layout){"Processes, most work first", columns, "process (host)",
                                write_name_and_detail},
                all, most_rows(report, MAX_SIBLINGS));
    fputs(strcmp(all->detail, "gpu")
              ? "  work: host time in regions, less that in MPI_* and nccl* regions (comm)\n"
              : "  work: GPU time, less that of communication kernels (comm)\n",
          out);
    if (matched)
        fputs("  waiting: for others, in NCCL; awaited: the time for which all the others waited "
              "for it\n",
              out);
    if (prof_sample_find(all, "late_ns"))
        fprintf(
            out, "  Slowest: %s, which comes late to communication; the others waited %s for it\n",
            profi_label_of(all->name).text, profi_figure_of(prof_sample_find(all, "late_ns")).text);
    else if (*all->name)
        fprintf(out, "  Slowest: %s, with %s; the median is %s and the least %s\n",
                profi_label_of(all->name).text,
                profi_figure_of(prof_sample_find(all, "work_ns.max")).text,
                profi_figure_of(prof_sample_find(all, "work_ns.median")).text,
                profi_figure_of(prof_sample_find(all, "work_ns.min")).text);
    if (profi_sample_uint(all, "approximate"))
        fputs("  Times between hosts are approximate; that does not affect these durations.\n",
              out);
    write_table(
        out, report,
        &(table_layout){"Work across processes", spread, "region (slowest)", write_name_and_detail},
        report->spread, most_rows(report, MAX_KERNELS));
}

static void write_numbered_names(FILE *out, const profi_report_data *report)
{
    const prof_sample *row;
    for (size_t i = 0; i < MAX_FAMILIES && (row = prof_sample_child(report->numbered, i)); i++)
        fprintf(
            out,
            "%" PRIu64 " region names look numbered, such as \"%s\".\n"
            "  To sum them in one row, use `gpuprof report --fold '%s'`, or set GPUPROF_FOLD.\n",
            profi_sample_uint(row, "names"), profi_label_of(row->detail).text, row->name);
}

static void write_notes(FILE *out, const profi_report_data *report, uint64_t failed)
{
    const prof_sample *health = report->health, *source;
    fprintf(out, "\nRecords lost: %" PRIu64, profi_sample_uint(health, "lost"));
    const prof_counter *counter;
    for (size_t i = 0; (counter = prof_sample_counter(health, i)); i++)
        if (!strncmp(counter->name, "lost.", strlen("lost.")) && counter->value.u)
            fprintf(out, "; %s %" PRIu64, counter->name + strlen("lost."), counter->value.u);
    fputc('\n', out);

    if (failed)
        fprintf(out, "Failed launches: %" PRIu64 "\n", failed);
    write_numbered_names(out, report);
    if (profi_sample_uint(health, "folded"))
        fprintf(out,
                "Put under (other) or (other places), for lack of room: %" PRIu64
                "; raise table_bytes\n",
                profi_sample_uint(health, "folded"));
    if (profi_sample_uint(report->tree.head, "disturbed"))
        fputs("Collecting hardware counters lengthened host and event times, and the kernels that\n"
              "were measured are left out of the GPU times; gpu__time_duration.sum has theirs.\n",
              out);
    if (report->pending)
        fputs("Some GPU work was still pending, and is left out.\n", out);
    for (size_t i = 0; (source = prof_sample_child(health, i)); i++) {
        bool on = profi_sample_uint(source, "on");
        if (on && !profi_sample_uint(source, "warning"))
            continue;
        fprintf(out, "Source \"%s\" is %s: ", source->name, on ? "on, but" : "off");
        profi_write_plain(out, source->detail);
        fputc('\n', out);
    }
}

void profi_report_write_text(profi_report_data *report, FILE *out)
{
    tree_survey survey = {calloc(report->tree.rows.count + 1, sizeof *survey.weights),
                          .telling_outside_ns = UINT64_MAX};
    if (!survey.weights) {
        report->tree.out_of_memory = true;
        return;
    }
    survey_beneath(&survey, &report->tree, NULL);
    label_kernels(report);
    fprintf(out, "gpuprof report, after %s\n",
            profi_figure_ns(profi_sample_uint(report->tree.head, "run_ns")).text);
    profi_report_write_open(report, out);
    profi_report_write_findings(report, out);
    write_tree(out, report, &survey);
    write_user_counters(out, report);
    write_verdicts(out, report);
    write_lines(out, report);
    write_kernels(out, report, false);
    write_kernels(out, report, true);
    write_collectives(out, report);
    write_transfers(out, report);
    write_time_summary(out, report);
    write_devices(out, report);
    profi_report_write_accounts(report, out);
    write_gaps(out, report);
    if (report->processes)
        write_processes(out, report);
    write_notes(out, report, survey.failed_launches);
    free(survey.weights);
}
