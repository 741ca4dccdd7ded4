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

/* Of the ranks that share a row, the first has the largest effect. Another is shown only if the
 * gate found it worse. */
static bool repeats_another_rank(const profi_change *row, profi_map *shown)
{
    uint64_t key = profi_map_key(row->name->id, row->clock);
    const profi_change *first = profi_map_get(shown, key);
    if (first && row->outcome <= first->outcome)
        return true;
    profi_map_put(shown, key, (void *)row);
    return false;
}

static bool is_unchanged(const profi_change *row)
{
    bool unchanged = !row->outcome && profi_change_is_shared(row);
    for (int measure = PROFI_OF_MEAN; measure <= PROFI_OF_PERCENTILE; measure++)
        unchanged &=
            row->of[measure].verdict != PROFI_SLOWER && row->of[measure].verdict != PROFI_FASTER;
    return unchanged;
}

/* Text never leaves out what one side lacks, or what the gate objects to. A pull request limits the
 * length of a comment, so Markdown has no unchanged rows, and only so many of any. */
static bool has_line(const profi_change *row, table_style style, size_t shown, size_t top)
{
    if (style.is_markdown)
        return !is_unchanged(row) && shown < (row->outcome ? 2 * top : top);
    return shown < top || row->outcome || !profi_change_is_shared(row);
}

static void write_table(FILE *out, const profi_diff *diff, table_style style,
                        profi_change_kind kind)
{
    const profi_vector *changes = &diff->comparison.changes;
    size_t top = diff->top ? diff->top : USUAL_ROWS, shown = 0, recounted = 0, left_out = 0;
    bool has_all_threads = false;
    profi_map firsts = {0};
    for (size_t i = 0; i < changes->count; i++) {
        const profi_change *row = profi_vector_pointer(changes, i);
        if (row->kind != kind || repeats_another_rank(row, &firsts))
            continue;
        recounted += profi_change_is_shared(row) && profi_change_calls_differ(row);
        if (!has_line(row, style, shown, top)) {
            left_out++;
            continue;
        }
        if (!shown++)
            write_head(out, diff, style, kind);
        has_all_threads |= row->clock == PROFI_ALL_THREADS_CLOCK;
        write_line(out, diff, style, row, PROFI_OF_MEAN);
        if (diff->comparison.percentile > 0 && profi_change_is_shared(row))
            write_line(out, diff, style, row, PROFI_OF_PERCENTILE);
    }
    profi_map_free(&firsts, NULL);
    const char *lead = style.is_markdown ? "\n" : "  ";
    if (left_out && !shown)
        fprintf(out, "\n%s: none of %zu rows changed by more than the noise.\n", titles[kind],
                left_out);
    else if (left_out)
        fprintf(out, "%s... and %zu more, %sof smaller effect\n", lead, left_out,
                style.is_markdown ? "unchanged or " : "");
    if (has_all_threads)
        fprintf(out, "%sall gpu: with the work that other threads launched meanwhile\n", lead);
    if (recounted)
        fprintf(out, "%sRows whose calls differ: %zu. Their change is per call, not in total.\n",
                lead, recounted);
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
