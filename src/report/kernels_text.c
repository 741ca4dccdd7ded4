/* The tables of kernels in the text report, and their labels. */
#include "report/text.h"

#include "report/width.h"

#include <inttypes.h>

#define CELL_COLUMNS 11
#define SHARE_COLUMNS 10
#define SHAPE_COLUMNS 34
#define NARROW_COLUMNS 120 /* below this, kernels go without their min and max */
#define MAX_LAUNCHERS 5
/* A label tells its kernel from this many others, and from all that are shown. */
#define MAX_LABELLED 1000

void profi_text_label(FILE *out, const profi_report_data *report, const prof_sample *row)
{
    if (row->source == PROF_SOURCE_KERNEL)
        profi_write_plain(out, profi_labels_find(&report->labels, row->name));
    else
        fputs(profi_label_of(row->name).text, out);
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

void profi_text_label_kernels(profi_report_data *report)
{
    size_t found[2] = {0}, most = profi_text_most_rows(report, PROFI_TEXT_USUAL_ROWS), counted = 0;
    const profi_row *row;
    for (size_t i = 0; (row = profi_table_row(&report->kernels, NULL, i)); i++) {
        bool in_table = found[row->communication]++ < most;
        bool in_counters = row->has_counters && counted++ < PROFI_TEXT_MOST_ROWS;
        if (in_table || in_counters || i < MAX_LABELLED)
            profi_labels_add(&report->labels, profi_table_sample(&report->kernels, row)->name);
    }
    size_t cells = is_narrow(report) ? 3 : 5;
    profi_labels_make(
        &report->labels,
        profi_label_width(report->columns, cells * CELL_COLUMNS + SHARE_COLUMNS +
                                               (report->by_shape ? SHAPE_COLUMNS : 0)));
}

static void write_launchers(FILE *out, profi_report_data *report, const profi_text_column *columns,
                            const profi_row *kernel)
{
    size_t most = PROFI_MIN(profi_text_most_rows(report, MAX_LAUNCHERS), MAX_LAUNCHERS);
    profi_table *table = &report->kernels;
    for (size_t i = 0; i < kernel->child_count && i <= most; i++) {
        const prof_sample *row =
            i < most ? profi_table_sample(table, profi_table_row(table, kernel, i)) : NULL;
        profi_text_cells(out, columns, row);
        fprintf(out, "%*s", SHARE_COLUMNS + 2, "");
        if (row)
            fprintf(out, "in %s\n", row->name);
        else
            fprintf(out, "... and in %zu more\n", kernel->child_count - i);
    }
}

void profi_text_kernels(FILE *out, profi_report_data *report, bool communication)
{
    const profi_text_column columns[] = {
        {"calls", "calls", true},
        {"total", "gpu_ns.total", true},
        {"mean", "gpu_ns.mean", true},
        {"min", "gpu_ns.min", !is_narrow(report)},
        {"max", "gpu_ns.max", !is_narrow(report)},
        {0},
    };
    double all_ns = (double)PROFI_MAX(profi_sample_uint(report->tree.head, "kernel_ns"), 1);
    size_t found = 0, most = profi_text_most_rows(report, PROFI_TEXT_USUAL_ROWS);
    const profi_row *kernel;
    for (size_t i = 0; (kernel = profi_table_row(&report->kernels, NULL, i)); i++) {
        if (kernel->communication != communication || found++ >= most)
            continue;
        const prof_sample *row = profi_table_sample(&report->kernels, kernel);
        if (found == 1) {
            profi_text_title(out, report, communication ? "Communication kernels" : "Kernels");
            profi_text_headings(out, columns, " share  kernel");
        }
        profi_text_cells(out, columns, row);
        if (prof_sample_find(row, "gpu_ns.total"))
            fprintf(out, "  %5.1f%%",
                    100 * (double)profi_sample_uint(row, "gpu_ns.total") / all_ns);
        else
            fprintf(out, "%8s", "-");
        fputs("  ", out);
        profi_text_label(out, report, row);
        if (report->by_shape)
            write_shape(out, row);
        fputc('\n', out);
        write_launchers(out, report, columns, kernel);
    }
    profi_text_rest(out, found, most);
}
