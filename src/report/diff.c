#include "report/diff.h"

#include "analysis/demangle.h"
#include "core/base.h"
#include "core/text.h"
#include "trace/trace.h"

#include <inttypes.h>
#include <math.h>

#define CELLS " %9s %9s %9s %9s %9s %8s  %-13s  %-5s  %s\n"
#define USUAL_ROWS 25
#define MOST_ROWS_NAMED 10

static const char *const kind_words[] = {"region", "kernel", "transfer"};
static const char *const clock_words[] = {"host", "event", "gpu"};
static const char *const verdict_words[] = {"within noise",  "slower",    "faster",
                                            "noise unknown", "only in A", "only in B"};

prof_status profi_diff_build(prof_trace *a, prof_trace *b, const char *filter, profi_diff *diff)
{
    PROFI_HOLD_FLOAT_TRAPS();
    *diff = (profi_diff){{a, b}, .bold = "", .plain = ""};
    profi_comparison_init(&diff->comparison, &a->names);
    for (int side = 0; side < PROFI_SIDES; side++) {
        profi_sink sink = profi_comparison_sink(&diff->comparison, side);
        prof_status status =
            profi_trace_walk(diff->traces[side], diff->traces[side]->window, &sink);
        if (status != PROF_OK)
            return status;
    }
    return profi_comparison_finish(&diff->comparison, filter);
}

/* Whether the trace lost nothing, and no source had trouble. */
static bool is_complete(prof_trace *trace)
{
    const profi_run_state *state = profi_trace_state(trace);
    bool warned = false;
    for (int i = 0; i < PROFI_SOURCES; i++)
        warned |= state->sources[i].warning;
    return !warned && !state->pending && !state->folded && !profi_run_state_lost(state);
}

static bool calls_differ(const profi_change *row)
{
    return row->sides[PROFI_A].count != row->sides[PROFI_B].count;
}

static profi_label label_of(const profi_change *row)
{
    return (row->kind == PROFI_KERNEL_CHANGE ? profi_kernel_label
                                             : profi_label_of)(profi_change_name(row));
}

static profi_figure calls_figure(const profi_series *side)
{
    return profi_figure_of(
        &(prof_counter){"calls", {.u = side->count}, .type = PROF_COUNTER_UNSIGNED_INT});
}

static profi_figure mean_figure(const profi_series *side)
{
    return side->count ? profi_figure_ns((uint64_t)(profi_series_mean(side) + 0.5))
                       : profi_figure_of(NULL);
}

static profi_figure percent_figure(double percent, bool is_change)
{
    profi_figure figure = profi_figure_of(NULL);
    if (isfinite(percent))
        snprintf(figure.text, sizeof figure.text, "%s%.*f%%", is_change && percent >= 0 ? "+" : "",
                 fabs(percent) < 999.95, percent);
    return figure;
}

static void write_text_row(FILE *out, const profi_change *row)
{
    const profi_series *a = &row->sides[PROFI_A], *b = &row->sides[PROFI_B];
    fprintf(out, CELLS, calls_figure(a).text, calls_figure(b).text, mean_figure(a).text,
            mean_figure(b).text, percent_figure(row->change_percent, true).text,
            percent_figure(row->noise_percent, false).text, verdict_words[row->verdict],
            clock_words[row->clock], label_of(row).text);
}

static void write_text_table(FILE *out, const profi_diff *diff, profi_change_kind kind)
{
    static const char *const titles[] = {"Regions", "Kernels", "Copies and sets"};
    const profi_vector *changes = &diff->comparison.changes;
    size_t top = diff->top ? diff->top : USUAL_ROWS, found = 0, recounted = 0, left_out = 0;
    for (size_t i = 0; i < changes->count; i++) {
        const profi_change *row = profi_vector_pointer(changes, i);
        if (row->kind != kind)
            continue;
        if (!found)
            fprintf(out, "\n%s%s%s\n" CELLS, diff->bold, titles[kind], diff->plain, "calls A",
                    "calls B", "mean A", "mean B", "change", "noise", "verdict", "time",
                    kind_words[kind]);
        recounted += !isnan(row->change_percent) && calls_differ(row);
        /* What is in one trace alone is never left out. */
        if (found++ < top || isnan(row->change_percent))
            write_text_row(out, row);
        else
            left_out++;
    }
    if (left_out)
        fprintf(out, "  ... and %zu more, of smaller effect\n", left_out);
    if (recounted)
        fprintf(out, "  Rows whose calls differ: %zu. Their change is per call, not in total.\n",
                recounted);
}

static void write_text(FILE *out, const profi_diff *diff)
{
    for (int side = 0; side < PROFI_SIDES; side++) {
        prof_trace *trace = diff->traces[side];
        const profi_run_state *state = profi_trace_state(trace);
        fprintf(out, "%c: %s, %s, records lost: %" PRIu64 "%s\n", 'A' + side,
                profi_path_label_of(trace->processes->path).text,
                profi_figure_ns(state->now_ns - state->start_ns).text, profi_run_state_lost(state),
                is_complete(trace) ? "" : " (incomplete)");
    }
    for (profi_change_kind kind = 0; kind < PROFI_CHANGE_KINDS; kind++)
        write_text_table(out, diff, kind);
    if (!diff->comparison.changes.count)
        fputs("\nThere is nothing to compare.\n", out);
}

static void write_json_number(FILE *out, const char *key, double value)
{
    if (isfinite(value))
        fprintf(out, ", \"%s\": %.17g", key, value);
    else
        fprintf(out, ", \"%s\": null", key);
}

static void write_json_row(FILE *out, const profi_change *row)
{
    fprintf(out, "{\"kind\": \"%s\", \"measure\": \"%s_ns\", \"name\": ", kind_words[row->kind],
            clock_words[row->clock]);
    profi_write_json_string(out, profi_change_name(row));
    for (int side = 0; side < PROFI_SIDES; side++) {
        const profi_series *times = &row->sides[side];
        if (!times->count)
            continue;
        fprintf(out, ", \"%c\": {\"calls\": %" PRIu64 ", \"total_ns\": %" PRIu64, 'a' + side,
                times->count, times->total_ns);
        write_json_number(out, "mean_ns", profi_series_mean(times));
        fputc('}', out);
    }
    write_json_number(out, "change_percent", row->change_percent);
    write_json_number(out, "noise_percent", row->noise_percent);
    fprintf(out, ", \"verdict\": \"%s\"}", verdict_words[row->verdict]);
}

static void write_json(FILE *out, const profi_diff *diff)
{
    for (int side = 0; side < PROFI_SIDES; side++) {
        prof_trace *trace = diff->traces[side];
        fprintf(out, "%s\"%c\": {\"file\": ", side ? "" : "{", 'a' + side);
        profi_write_json_string(out, trace->processes->path);
        fprintf(out, ", \"lost\": %" PRIu64 ", \"complete\": %s},\n",
                profi_run_state_lost(profi_trace_state(trace)),
                is_complete(trace) ? "true" : "false");
    }
    fputs("\"rows\": [", out);
    for (size_t i = 0; i < diff->comparison.changes.count; i++) {
        fputs(i ? ",\n " : "\n ", out);
        write_json_row(out, profi_vector_pointer(&diff->comparison.changes, i));
    }
    fputs("]}\n", out);
}

void profi_diff_write(const profi_diff *diff, prof_report_format format, FILE *out)
{
    PROFI_HOLD_FLOAT_TRAPS();
    locale_t callers = profi_c_locale_begin();
    (format == PROF_REPORT_JSON ? write_json : write_text)(out, diff);
    profi_c_locale_end(callers);
}

/* Counts a row, and explains the first few of each count. */
static void note(const profi_diff_gate *gate, size_t *count, const profi_change *row,
                 const char *what)
{
    if ((*count)++ >= MOST_ROWS_NAMED)
        return;
    gate->explain("%s %s, %s time: %s", kind_words[row->kind], label_of(row).text,
                  clock_words[row->clock], what);
}

static void check_row(const profi_change *row, profi_diff_gate *gate)
{
    bool above = row->change_percent > gate->limit_percent;
    gate->compared += row->sides[PROFI_A].count && row->sides[PROFI_B].count;
    if (above && row->verdict == PROFI_SLOWER)
        note(gate, &gate->regressions, row, "slower by more than the limit and the noise");
    else if (above && row->verdict == PROFI_NOISE_UNKNOWN)
        note(gate, &gate->doubts, row, "above the limit, but one call cannot tell that from noise");
    else if (above)
        note(gate, &gate->hidden_by_noise, row,
             "above the limit, but within the noise; more calls would settle it");
    else if (row->kind == PROFI_REGION_CHANGE && row->verdict == PROFI_ONLY_IN_A)
        note(gate, &gate->doubts, row, "measured in A, but not in B");
    else if (row->uncovered)
        note(gate, &gate->doubts, row, "new in B, and in no region that could be compared");
}

static bool has_operations(const prof_trace *trace)
{
    return trace->devices.count != 0;
}

static void check_traces(const profi_diff *diff, bool operations_differ, profi_diff_gate *gate)
{
    prof_trace *const *traces = diff->traces;
    for (int side = 0; side < PROFI_SIDES; side++) {
        profi_path_label path = profi_path_label_of(traces[side]->processes->path);
        if (!is_complete(traces[side])) {
            gate->explain("%s is incomplete; `gpuprof report` says what it lacks", path.text);
            gate->doubts++;
        }
        if (!has_operations(traces[side]) && has_operations(traces[!side])) {
            gate->explain("%s has no GPU work, but the other trace has", path.text);
            gate->doubts++;
        }
    }
    /* More launches, or other kernels, show in the time of the region around them, if there
     * is one. */
    uint64_t a_ns = diff->comparison.runs[PROFI_A].outside_ns,
             b_ns = diff->comparison.runs[PROFI_B].outside_ns;
    if (operations_differ && (double)b_ns > (double)a_ns * (1 + gate->limit_percent / 100)) {
        gate->explain(
            "GPU time outside the compared regions grew from %s to %s with other launches, "
            "which no time per call can show; compare runs of one length, or put a region around "
            "each step",
            profi_figure_ns(a_ns).text, profi_figure_ns(b_ns).text);
        gate->doubts++;
    }
    if (!gate->compared) {
        gate->explain("the traces have no row in common");
        gate->doubts++;
    }
}

void profi_diff_judge(const profi_diff *diff, profi_diff_gate *gate)
{
    PROFI_HOLD_FLOAT_TRAPS();
    bool operations_differ = false;
    for (size_t i = 0; i < diff->comparison.changes.count; i++) {
        const profi_change *row = profi_vector_pointer(&diff->comparison.changes, i);
        operations_differ |= row->kind != PROFI_REGION_CHANGE && calls_differ(row);
        check_row(row, gate);
    }
    check_traces(diff, operations_differ, gate);
}
