/* The part of the text report that says what is open, and where the processes are. */
#include "report/text.h"

#include "analysis/names/demangle.h"

#include <inttypes.h>

#define MAX_ROWS 25
#define MAX_GROUPS 10

static void write_whereabouts(const profi_report_data *report, FILE *out)
{
    size_t count = prof_sample_child_count(report->whereabouts);
    size_t most = profi_text_most_rows(report, MAX_GROUPS);
    if (!count)
        return;
    profi_text_title(out, report, "Where the processes are");
    for (size_t i = 0; i < count; i++) {
        const prof_sample *group = prof_sample_child(report->whereabouts, i);
        if (i >= most && i + 1 == count && i > most)
            fprintf(out, "  ... and %zu more\n", i - most);
        if (i >= most && i + 1 < count) /* the largest group is last, and always shown */
            continue;
        fprintf(out, "  %s%s: ", group->name,
                profi_sample_uint(group, "elsewhere") ? ", not with the others" : "");
        profi_write_plain(out, group->detail);
        fputc('\n', out);
    }
}

static void write_what(const prof_sample *row, FILE *out)
{
    static const char *const words[][2] = {{"regions", "region"}, {"visits", "in span"},
                                           {"spans", "span"},     {"ranges", "range"},
                                           {"waits", "in call"},  {"launches", "launch"}};
    size_t sort = 0;
    while (sort + 1 < PROFI_COUNT(words) && !prof_sample_find(row, words[sort][0]))
        sort++;
    bool is_launch = prof_sample_find(row, "launches");
    fprintf(out, " %10" PRIu64 " %10s  ", profi_sample_uint(row, words[sort][0]), words[sort][1]);
    if (is_launch || prof_sample_find(row, "waits"))
        fprintf(out, "%s%s", (is_launch ? profi_kernel_label : profi_label_of)(row->name).text,
                *row->detail ? ", in " : "");
    profi_write_plain(out, row->detail);
}

static void write_row(const profi_report_data *report, const prof_sample *row, FILE *out)
{
    char process[32];
    bool has_rank = prof_sample_find(row, "rank");
    snprintf(process, sizeof process, "%s%" PRIu64, has_rank ? "rank " : "",
             profi_sample_uint(row, has_rank ? "rank" : "pid"));
    if (report->whereabouts)
        fprintf(out, " %10s", process);
    fprintf(out, " %10" PRIu64 " %10s", profi_sample_uint(row, "thread"),
            profi_figure_ns(profi_sample_uint(row, "age_ns")).text);
    write_what(row, out);
    fputc('\n', out);
}

/* So many rows of one name would push the others out of the table. */
static bool is_one_of_many(const prof_sample *table, size_t index)
{
    enum {
        MOST_ALIKE = 3
    };
    const prof_sample *row = prof_sample_child(table, index);
    const prof_sample *earlier =
        index >= MOST_ALIKE ? prof_sample_child(table, index - MOST_ALIKE) : NULL;
    const char *counter = prof_sample_counter(row, 0)->name;
    return earlier && (!strcmp(counter, "spans") || !strcmp(counter, "ranges")) &&
           prof_sample_find(earlier, counter) && !strcmp(earlier->name, row->name) &&
           profi_sample_uint(earlier, "pid") == profi_sample_uint(row, "pid");
}

void profi_text_open(FILE *out, const profi_report_data *report)
{
    if (!prof_sample_child_count(report->open))
        return;
    write_whereabouts(report, out);
    profi_text_title(out, report, "Still open");
    if (report->whereabouts)
        fprintf(out, " %10s", "process");
    fprintf(out, " %10s %10s %10s %10s  name\n", "thread", "age", "count", "what");
    size_t rows_left = profi_text_most_rows(report, MAX_ROWS);
    uint64_t rest = 0;
    bool any_launch = false;
    const prof_sample *row;
    for (size_t i = 0; (row = prof_sample_child(report->open, i)); i++) {
        if (!rows_left || prof_sample_find(row, "unlisted") ||
            (!report->top && is_one_of_many(report->open, i))) {
            rest += prof_sample_counter(row, 0)->value.u;
            continue;
        }
        write_row(report, row, out);
        rows_left--;
        any_launch |= prof_sample_find(row, "launches") != NULL;
    }
    if (rest)
        fprintf(out, "  ... and %" PRIu64 " more\n", rest);
    if (any_launch)
        fputs("  launch: not known to have finished; one that hangs also holds back its "
              "neighbours' records\n",
              out);
}
