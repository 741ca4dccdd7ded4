/* The titles, cells and plain tables of the text report. */
#include "report/text.h"

void profi_text_title(FILE *out, const profi_report_data *report, const char *title)
{
    fprintf(out, "\n%s%s%s\n", report->bold, title, report->plain);
}

size_t profi_text_most_rows(const profi_report_data *report, size_t usual)
{
    return report->top ? report->top : usual;
}

void profi_text_rest(FILE *out, size_t count, size_t shown)
{
    if (count > shown)
        fprintf(out, "  ... and %zu more\n", count - shown);
}

void profi_text_headings(FILE *out, const profi_text_column *columns, const char *last)
{
    for (; columns->heading; columns++)
        if (columns->shown)
            fprintf(out, PROFI_CELL, columns->heading);
    fprintf(out, "  %s\n", last);
}

void profi_text_cells(FILE *out, const profi_text_column *columns, const prof_sample *row)
{
    for (; columns->heading; columns++)
        if (columns->shown)
            fprintf(out, PROFI_CELL,
                    row ? profi_figure_of(profi_shown_counter(row, columns->counter)).text : "");
}

bool profi_any_row_has(const prof_sample *table, const char *counter)
{
    for (size_t i = 0; i < prof_sample_child_count(table); i++)
        if (prof_sample_find(prof_sample_child(table, i), counter))
            return true;
    return false;
}

void profi_text_table(FILE *out, const profi_report_data *report, const profi_text_layout *layout,
                      const prof_sample *rows, size_t most)
{
    if (!prof_sample_child_count(rows))
        return;
    profi_text_title(out, report, layout->title);
    profi_text_headings(out, layout->columns, layout->last_heading);
    const prof_sample *row;
    for (size_t i = 0; i < most && (row = prof_sample_child(rows, i)); i++) {
        profi_text_cells(out, layout->columns, row);
        fputs("  ", out);
        layout->write_last(out, row);
        fputc('\n', out);
    }
    profi_text_rest(out, prof_sample_child_count(rows), most);
}

void profi_text_name(FILE *out, const prof_sample *row)
{
    fputs(profi_label_of(row->name).text, out);
}

void profi_text_name_and_detail(FILE *out, const prof_sample *row)
{
    profi_text_name(out, row);
    if (*row->detail)
        fprintf(out, " (%s)", profi_label_of(row->detail).text);
}
