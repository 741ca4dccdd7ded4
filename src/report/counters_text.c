/* The counters of regions and kernels in the text report, and the speeds that follow from them. */
#include "report/text.h"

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
        fprintf(out, PROFI_CELL, profi_figure_of(summed_ratio ? NULL : statistic).text);
    }
    profi_label name = profi_label_of(prof_sample_counter(row, total_at)->name);
    *strrchr(name.text, '.') = '\0';
    fputs("  ", out);
    profi_text_label(out, report, row);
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

void profi_text_counters(FILE *out, profi_report_data *report)
{
    size_t found = 0;
    const prof_sample *row;
    const prof_counter *counter;
    for (size_t i = 0; (row = next_counted_row(report, &i));) {
        for (size_t at = 0; (counter = prof_sample_counter(row, at)); at++) {
            if (!counter->custom || strcmp(strrchr(counter->name, '.'), ".total") != 0)
                continue;
            if (!found) {
                profi_text_title(out, report, "Counters");
                fprintf(out,
                        PROFI_CELL PROFI_CELL PROFI_CELL PROFI_CELL PROFI_CELL "  owner: counter\n",
                        "count", "total", "mean", "min", "max");
            }
            if (found++ < PROFI_TEXT_MOST_ROWS)
                write_user_counter(out, report, row, at);
        }
    }
    profi_text_rest(out, found, PROFI_TEXT_MOST_ROWS);
}

void profi_text_speed(FILE *out, profi_report_data *report)
{
    static const profi_text_column columns[] = {{"FLOP/s", "flops_per_second", true},
                                                {"bandwidth", "bandwidth", true},
                                                {"of peak", "bandwidth_of_peak", true},
                                                {0}};
    size_t found = 0;
    const prof_sample *row;
    for (size_t i = 0; (row = next_counted_row(report, &i));) {
        bool has_rate =
            prof_sample_find(row, "flops_per_second") || prof_sample_find(row, "bandwidth");
        if ((!row->verdict && !has_rate) || found++ >= PROFI_TEXT_MOST_ROWS)
            continue;
        if (found == 1) {
            profi_text_title(out, report, "Speed");
            profi_text_headings(out, columns, "owner: verdict");
        }
        profi_text_cells(out, columns, row);
        fputs("  ", out);
        profi_text_label(out, report, row);
        fprintf(out, "%s%s\n", row->verdict ? ": " : "", prof_sample_verdict(row));
    }
    profi_text_rest(out, found, PROFI_TEXT_MOST_ROWS);
}
