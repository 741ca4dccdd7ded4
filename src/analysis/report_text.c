/* Names stand last in each row, so that no name, however wide, can upset the columns. */
#include "analysis/report.h"

#include "analysis/demangle.h"
#include "analysis/units.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define CELL " %10s"
#define MAX_KERNELS 15
#define MAX_SIBLINGS 25
#define MAX_ROWS 200
#define MAX_INDENT 24

typedef struct {
    const char *heading;
    const char *counter;
    bool shown;
} column;

static void write_headings(FILE *out, const column *columns, const char *last)
{
    for (; columns->heading; columns++)
        if (columns->shown)
            fprintf(out, CELL, columns->heading);
    fprintf(out, "  %s\n", last);
}

/* Without a row, the cells are blank. */
static void write_cells(FILE *out, const column *columns, const prof_sample *row)
{
    for (; columns->heading; columns++)
        if (columns->shown)
            fprintf(out, CELL,
                    row ? profi_figure_of(prof_sample_find(row, columns->counter)).text : "");
}

static bool any_row_has(const prof_sample *table, const char *counter)
{
    for (size_t i = 0; i < prof_sample_child_count(table); i++)
        if (prof_sample_find(prof_sample_child(table, i), counter))
            return true;
    return false;
}

static bool other_threads_matter(const prof_sample *regions)
{
    const prof_sample *row;
    for (size_t i = 0; (row = prof_sample_child(regions, i)); i++)
        if (profi_sample_uint(row, "other_threads_gpu_ns.total") >
            profi_sample_uint(row, "gpu_ns.total") / 10)
            return true;
    return false;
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
static size_t pick_rows(const prof_sample *parent, size_t most, ranked_row picked[MAX_SIBLINGS + 1])
{
    size_t count = 0;
    const prof_sample *row;
    for (size_t i = 0; most && (row = prof_sample_child(parent, i)); i++) {
        uint64_t gpu_ns = profi_sample_uint(row, "gpu_ns.total");
        uint64_t event_ns = profi_sample_uint(row, "event_ns.total");
        uint64_t host_ns = profi_sample_uint(row, "host_ns.total");
        picked[count] = (ranked_row){PROFI_MAX(PROFI_MAX(gpu_ns, event_ns), host_ns), i};
        if (count < most || picked[count].weight > picked[count - 1].weight)
            qsort(picked, count + 1, sizeof *picked, heaviest_first);
        count += count < most;
    }
    qsort(picked, count, sizeof *picked, in_order_of_use);
    return count;
}

static void write_branch(FILE *out, const column *columns, const prof_sample *parent, int depth,
                         size_t *rows_left)
{
    ranked_row picked[MAX_SIBLINGS + 1];
    size_t count = pick_rows(parent, PROFI_MIN(*rows_left, MAX_SIBLINGS), picked);
    int indent = 2 + 2 * PROFI_MIN(depth, MAX_INDENT);
    *rows_left -= count;
    for (size_t i = 0; i < count; i++) {
        const prof_sample *row = prof_sample_child(parent, picked[i].index);
        write_cells(out, columns, row);
        fprintf(out, "%*s%s\n", indent, "", profi_label_of(row->name).text);
        write_branch(out, columns, row, depth + 1, rows_left);
    }
    if (count < prof_sample_child_count(parent)) {
        write_cells(out, columns, NULL);
        fprintf(out, "%*s... and %zu more\n", indent, "", prof_sample_child_count(parent) - count);
    }
}

static void write_tree(FILE *out, const profi_report_data *report)
{
    if (!prof_sample_child_count(report->tree)) {
        fputs("\nNo regions were recorded.\n", out);
        return;
    }
    bool traced = any_row_has(report->tree, "gpu_ns.total");
    const column columns[] = {
        {"calls", "calls", true},
        {"host", "host_ns.total", true},
        {"host/call", "host_ns.mean", !traced},
        {"events", "event_ns.total", any_row_has(report->regions, "event_ns.total")},
        {"gpu", "gpu_ns.total", traced},
        {"gpu/call", "gpu_ns.mean", traced},
        {"other gpu", "other_threads_gpu_ns.total", other_threads_matter(report->regions)},
        {"gpu ops", "operations", traced},
        {0},
    };
    fputs("\nRegions\n", out);
    write_headings(out, columns, "region");
    size_t rows_left = MAX_ROWS;
    write_branch(out, columns, report->tree, 0, &rows_left);
    if (other_threads_matter(report->regions))
        fputs("  other gpu: work launched meanwhile by threads that were in no region\n", out);
}

/* A user counter's parts follow its total: count, min, max, mean. */
static void write_user_counter(FILE *out, const prof_sample *row, size_t total_at)
{
    static const size_t parts[] = {1, 0, 4, 2, 3};
    for (size_t i = 0; i < PROFI_COUNT(parts); i++) {
        bool summed_percent =
            !parts[i] && prof_sample_counter(row, total_at + 2)->type == PROF_COUNTER_PERCENT;
        const prof_counter *part = prof_sample_counter(row, total_at + parts[i]);
        fprintf(out, CELL, profi_figure_of(summed_percent ? NULL : part).text);
    }
    profi_label name = profi_label_of(prof_sample_counter(row, total_at)->name);
    *strrchr(name.text, '.') = '\0';
    fprintf(out, "  %s: %s\n", profi_label_of(row->name).text, name.text);
}

static void write_user_counters(FILE *out, const prof_sample *regions)
{
    size_t found = 0;
    const prof_sample *row;
    const prof_counter *counter;
    for (size_t i = 0; (row = prof_sample_child(regions, i)); i++) {
        for (size_t at = 0; (counter = prof_sample_counter(row, at)); at++) {
            if (!counter->owns_name || strcmp(strrchr(counter->name, '.'), ".total") != 0)
                continue;
            if (!found)
                fprintf(out, "\nUser counters\n" CELL CELL CELL CELL CELL "  region: counter\n",
                        "count", "total", "mean", "min", "max");
            if (found++ < MAX_ROWS)
                write_user_counter(out, row, at);
        }
    }
    if (found > MAX_ROWS)
        fprintf(out, "  ... and %zu more\n", found - MAX_ROWS);
}

static void write_kernels(FILE *out, const prof_sample *kernels)
{
    static const column columns[] = {
        {"calls", "calls", true},    {"total", "gpu_ns.total", true}, {"mean", "gpu_ns.mean", true},
        {"min", "gpu_ns.min", true}, {"max", "gpu_ns.max", true},     {0},
    };
    size_t count = prof_sample_child_count(kernels);
    if (!count)
        return;
    if (count > MAX_KERNELS)
        fprintf(out, "\nKernels (the top %d of %zu)\n", MAX_KERNELS, count);
    else
        fputs("\nKernels\n", out);
    write_headings(out, columns, " share  kernel");
    double all_ns = (double)PROFI_MAX(profi_sample_uint(kernels, "kernel_ns"), 1);
    for (size_t i = 0; i < PROFI_MIN(count, MAX_KERNELS); i++) {
        const prof_sample *row = prof_sample_child(kernels, i);
        write_cells(out, columns, row);
        fprintf(out, "  %5.1f%%  %s\n",
                100 * (double)profi_sample_uint(row, "gpu_ns.total") / all_ns,
                profi_kernel_label(row->name).text);
    }
}

static void write_transfers(FILE *out, const prof_sample *transfers)
{
    static const column columns[] = {{"calls", "calls", true},
                                     {"total", "gpu_ns.total", true},
                                     {"size", "bytes", true},
                                     {"bandwidth", "throughput", true},
                                     {0}};
    if (!prof_sample_child_count(transfers))
        return;
    fputs("\nCopies and sets\n", out);
    write_headings(out, columns, "operation");
    const prof_sample *row;
    for (size_t i = 0; (row = prof_sample_child(transfers, i)); i++) {
        write_cells(out, columns, row);
        fprintf(out, "  %s\n", profi_label_of(row->name).text);
    }
}

static void write_devices(FILE *out, const prof_sample *devices)
{
    static const column columns[] = {{"busy", "busy_ns", true},
                                     {"span", "span_ns", true},
                                     {"busy/span", "utilization", true},
                                     {0}};
    if (!prof_sample_child_count(devices))
        return;
    fputs("\nDevices\n", out);
    write_headings(out, columns, "device");
    const prof_sample *row;
    for (size_t i = 0; (row = prof_sample_child(devices, i)); i++) {
        write_cells(out, columns, row);
        fprintf(out, "  %" PRIu64 ": %s", profi_sample_uint(row, "id"),
                profi_label_of(row->name).text);
        if (profi_sample_uint(row, "late_operations"))
            fprintf(out, " (at least: %" PRIu64 " operations came too late to be placed)",
                    profi_sample_uint(row, "late_operations"));
        fputc('\n', out);
    }
}

static void write_notes(FILE *out, const profi_report_data *report)
{
    const prof_sample *health = report->health, *source;
    fprintf(out, "\nRecords lost: %" PRIu64, profi_sample_uint(health, "lost"));
    const prof_counter *counter;
    for (size_t i = 0; (counter = prof_sample_counter(health, i)); i++)
        if (!strncmp(counter->name, "lost.", strlen("lost.")) && counter->value.u)
            fprintf(out, "; %s %" PRIu64, counter->name + strlen("lost."), counter->value.u);
    fputc('\n', out);

    uint64_t failed = 0;
    for (size_t i = 0; i < prof_sample_child_count(report->tree); i++)
        failed += profi_sample_uint(prof_sample_child(report->tree, i), "failed_launches");
    if (failed)
        fprintf(out, "Failed launches: %" PRIu64 "\n", failed);
    if (profi_sample_uint(health, "folded"))
        fprintf(out,
                "Put under (other) or (other places), for lack of room: %" PRIu64
                "; raise table_bytes\n",
                profi_sample_uint(health, "folded"));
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

void profi_report_write_text(const profi_report_data *report, FILE *out)
{
    fprintf(out, "gpuprof report, after %s\n",
            profi_figure_ns(profi_sample_uint(report->tree, "run_ns")).text);
    write_tree(out, report);
    write_user_counters(out, report->regions);
    write_kernels(out, report->kernels);
    write_transfers(out, report->transfers);
    write_devices(out, report->devices);
    write_notes(out, report);
}
