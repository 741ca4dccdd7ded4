/* A comparison for people: as text, and as Markdown for a pull request. */
#include "report/diff.h"

#include "core/process_info.h"
#include "core/sample.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define USUAL_ROWS 25
#define CELLS 8

typedef struct {
    bool is_markdown;
    profi_text_writer *write_name;
} table_style;

static const char *const titles[] = {"Regions", "Kernels", "Copies and sets"};

static profi_figure calls_figure(const profi_change *row, int side)
{
    uint64_t calls = (uint64_t)(profi_per_run(row->rank, row->calls, side) + 0.5);
    return profi_figure_of(
        &(prof_counter){"calls", {.u = calls}, .type = PROF_COUNTER_UNSIGNED_INT});
}

static profi_figure time_figure(const profi_estimates *side)
{
    return side->runs ? profi_figure_ns((uint64_t)(side->mean + 0.5)) : profi_figure_of(NULL);
}

static profi_figure percent_figure(double percent, bool is_change)
{
    profi_figure figure = profi_figure_of(NULL);
    if (isfinite(percent))
        snprintf(figure.text, sizeof figure.text, "%s%.*f%%", is_change && percent >= 0 ? "+" : "",
                 fabs(percent) < 999.95, percent);
    return figure;
}

/* Writes all of a line but its last cell, the name. */
static void write_cells(FILE *out, table_style style, const char *const cells[CELLS])
{
    static const int widths[CELLS] = {9, 9, 9, 9, 9, 8, -13, -7};
    for (size_t i = 0; i < CELLS; i++)
        if (style.is_markdown)
            fprintf(out, "| %s ", cells[i]);
        else
            fprintf(out, "%s%*s", widths[i] < 0 ? "  " : " ", widths[i], cells[i]);
    fputs(style.is_markdown ? "| " : "  ", out);
}

static void write_line(FILE *out, const profi_diff *diff, table_style style,
                       const profi_change *row, profi_measure_kind measure)
{
    const profi_difference *of = &row->of[measure];
    write_cells(out, style,
                (const char *[]){calls_figure(row, PROFI_A).text, calls_figure(row, PROFI_B).text,
                                 time_figure(&of->sides[PROFI_A]).text,
                                 time_figure(&of->sides[PROFI_B]).text,
                                 percent_figure(of->change_percent, true).text,
                                 percent_figure(of->noise_percent, false).text,
                                 profi_verdict_words[of->verdict], profi_clock_words[row->clock]});
    profi_diff_write_name(diff, row, style.write_name, out);
    if (row->rank->number != PROFI_NO_RANK)
        fprintf(out, " (rank %" PRId32 ")", row->rank->number);
    if (measure == PROFI_OF_PERCENTILE)
        fprintf(out, " (p%g)", diff->comparison.percentile);
    fputs(style.is_markdown ? " |\n" : "\n", out);
}

static void write_head(FILE *out, const profi_diff *diff, table_style style, profi_change_kind kind)
{
    bool mean = diff->comparison.percentile <= 0;
    fprintf(out, "\n%s%s%s\n", style.is_markdown ? "#### " : diff->bold, titles[kind],
            style.is_markdown ? "\n" : diff->plain);
    write_cells(out, style,
                (const char *[]){"calls A", "calls B", mean ? "mean A" : "time A",
                                 mean ? "mean B" : "time B", "change", "noise", "verdict", "time"});
    fprintf(out, "%s%s\n", profi_kind_words[kind],
            style.is_markdown ? " |\n| --: | --: | --: | --: | --: | --: | --- | --- | --- |" : "");
}

/* A table shows its rows in this order, and those of one sort by their effect. */
typedef enum {
    FAILED,
    CHANGED,
    ONLY_IN_B,
    ONLY_IN_A,
    IN_DOUBT,
    UNCHANGED,
    SORTS
} row_sort;

static row_sort sort_of(const profi_diff *diff, const profi_change *row)
{
    if (!profi_change_is_shared(row))
        return row->calls[PROFI_A] ? ONLY_IN_A : ONLY_IN_B;
    if (row->outcome == PROFI_FAILED)
        return FAILED;
    for (profi_measure_kind measure = PROFI_OF_MEAN;
         measure < profi_comparison_measures(&diff->comparison); measure++)
        if (row->of[measure].verdict == PROFI_SLOWER || row->of[measure].verdict == PROFI_FASTER)
            return CHANGED;
    return row->outcome ? IN_DOUBT : UNCHANGED;
}

/* The rows that both sides have share one limit, and those of each side alone have their own. */
static int side_of(const profi_change *row)
{
    return profi_change_is_shared(row) ? PROFI_SIDES : row->calls[PROFI_A] ? PROFI_A : PROFI_B;
}

/* Of the ranks that share a row, the first has changed most. Another is shown only if the gate
 * found it worse. */
static bool repeats_another_rank(const profi_change *row, profi_map *shown)
{
    uint64_t key = profi_map_key(row->name->id, (uint32_t)side_of(row) * PROFI_CLOCKS + row->clock);
    const profi_change *first = profi_map_get(shown, key);
    if (first && row->outcome <= first->outcome)
        return true;
    profi_map_put(shown, key, (void *)row);
    return false;
}

/* Text leaves out what one side lacks only on request. A pull request limits the length of a
 * comment, so Markdown has no unchanged rows, and only so many of any. */
static bool has_line(const profi_diff *diff, table_style style, row_sort sort, size_t shown)
{
    if (style.is_markdown && sort == UNCHANGED)
        return false;
    if (diff->top)
        return shown < diff->top;
    return shown < USUAL_ROWS || (!style.is_markdown && (sort == ONLY_IN_A || sort == ONLY_IN_B));
}

/* What a table has written, and what it has left out. */
typedef struct {
    size_t lines, shown[PROFI_SIDES + 1];
    size_t left_out, left_by_verdict[PROFI_ONLY_IN_B + 1], left_by_outcome[PROFI_FAILED + 1];
    size_t recounted;
    bool has_all_threads;
} table_counts;

static void write_row(FILE *out, const profi_diff *diff, table_style style, const profi_change *row,
                      table_counts *counts)
{
    counts->recounted += profi_change_is_shared(row) && profi_change_calls_differ(row);
    if (!has_line(diff, style, sort_of(diff, row), counts->shown[side_of(row)])) {
        counts->left_out++;
        counts->left_by_verdict[row->of[PROFI_OF_MEAN].verdict]++;
        counts->left_by_outcome[row->outcome]++;
        return;
    }
    counts->shown[side_of(row)]++;
    if (!counts->lines++)
        write_head(out, diff, style, row->kind);
    counts->has_all_threads |= row->clock == PROFI_ALL_THREADS_CLOCK;
    write_line(out, diff, style, row, PROFI_OF_MEAN);
    if (diff->comparison.percentile > 0 && profi_change_is_shared(row))
        write_line(out, diff, style, row, PROFI_OF_PERCENTILE);
}

static void write_left_out(FILE *out, const table_counts *counts)
{
    static const profi_change_verdict order[] = {PROFI_SLOWER,        PROFI_FASTER,
                                                 PROFI_ONLY_IN_B,     PROFI_ONLY_IN_A,
                                                 PROFI_NOISE_UNKNOWN, PROFI_WITHIN_NOISE};
    fprintf(out, "... and %zu more", counts->left_out);
    const char *separator = ": ";
    for (size_t i = 0; i < PROFI_COUNT(order); i++) {
        if (!counts->left_by_verdict[order[i]])
            continue;
        fprintf(out, "%s%zu %s", separator, counts->left_by_verdict[order[i]],
                profi_verdict_words[order[i]]);
        separator = ", ";
    }
    for (int outcome = PROFI_FAILED; outcome > PROFI_PASSED; outcome--)
        if (counts->left_by_outcome[outcome])
            fprintf(out, "; %zu of them %s", counts->left_by_outcome[outcome],
                    profi_outcome_words[outcome]);
    fputc('\n', out);
}

static void write_table(FILE *out, const profi_diff *diff, table_style style,
                        profi_change_kind kind)
{
    const profi_vector *changes = &diff->comparison.changes;
    bool has_ranks = diff->comparison.ranks.count > 1;
    table_counts counts = {0};
    profi_map firsts = {0};
    for (row_sort sort = 0; sort < SORTS; sort++) {
        for (size_t i = 0; i < changes->count; i++) {
            const profi_change *row = profi_vector_pointer(changes, i);
            if (row->kind == kind && sort_of(diff, row) == sort &&
                !(has_ranks && repeats_another_rank(row, &firsts)))
                write_row(out, diff, style, row, &counts);
        }
    }
    profi_map_free(&firsts, NULL);
    const char *lead = style.is_markdown ? "\n" : "  ";
    if (counts.left_out && !counts.lines) {
        fprintf(out, "\n%s: none of %zu rows changed by more than the noise.\n", titles[kind],
                counts.left_out);
    } else if (counts.left_out) {
        fputs(lead, out);
        write_left_out(out, &counts);
    }
    if (counts.has_all_threads)
        fprintf(out, "%sall gpu: with the work that other threads launched meanwhile\n", lead);
    if (counts.recounted)
        fprintf(out, "%sRows whose calls differ: %zu. Their change is per call, not in total.\n",
                lead, counts.recounted);
}

static void write_side(FILE *out, const profi_diff *diff, table_style style, int side)
{
    profi_diff_run all = profi_diff_sum(&diff->runs[side]);
    size_t count = diff->runs[side].count;
    fprintf(out, "%s%c: ", style.is_markdown ? "- " : "", 'A' + side);
    style.write_name(out, profi_path_label_of(all.path).text);
    if (count > 1)
        fprintf(out, " and %zu more", count - 1);
    fprintf(out, ", %s%s, records lost: %" PRIu64 "%s\n", profi_figure_ns(all.ns / count).text,
            count > 1 ? " on average" : "", all.lost, all.complete ? "" : " (incomplete)");
}

static void write_tables(FILE *out, const profi_diff *diff, table_style style)
{
    for (int side = 0; side < PROFI_SIDES; side++)
        write_side(out, diff, style, side);
    if (diff->comparison.ranks.count > 1)
        fprintf(out,
                "%sEach of %" PRIu32 " ranks is compared with itself; a row shows the one "
                "that changed most.\n",
                style.is_markdown ? "- " : "", diff->comparison.ranks.count);
    for (profi_change_kind kind = 0; kind < PROFI_CHANGE_KINDS; kind++)
        write_table(out, diff, style, kind);
    if (!diff->comparison.changes.count)
        fputs("\nThere is nothing to compare.\n", out);
}

void profi_diff_write_text(const profi_diff *diff, FILE *out)
{
    write_tables(out, diff, (table_style){false, profi_write_plain});
}

/* In a code span nothing is markup, a link or a mention. Only a backtick could end the span, and a
 * bar the table's cell. */
static void write_code(FILE *out, const char *text)
{
    fputs("` ", out);
    while (*text) {
        size_t length = strcspn(text, "`|");
        char *piece = strndup(text, length);
        profi_write_plain(out, piece ? piece : "...");
        free(piece);
        text += length;
        if (*text)
            fprintf(out, "\\x%02x", (unsigned char)*text++);
    }
    fputs(" `", out);
}

void profi_diff_write_markdown(const profi_diff *diff, FILE *out)
{
    fputs("### gpuprof diff\n\n", out);
    if (diff->judged) {
        fputs("**", out);
        profi_diff_write_outcome(diff, out);
        fputs("**\n\n", out);
    }
    const profi_reason *reason;
    for (size_t i = 0; (reason = profi_diff_reason(diff, i)); i++) {
        fprintf(out, "%zu. ", i + 1);
        profi_diff_write_reason(diff, reason, write_code, out);
        fputs(profi_diff_reason(diff, i + 1) ? "\n" : "\n\n", out);
    }
    write_tables(out, diff, (table_style){true, write_code});
}
