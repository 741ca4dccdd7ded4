/* `gpuprof diff --fail-above`. It passes only if the traces could have shown a regression. */
#include "cli/comparison.h"
#include "core/units.h"

#define MOST_ROWS_NAMED 10

typedef struct {
    size_t regressions, doubts, hidden_by_noise, compared;
    bool operations_differ;
} findings;

/* Counts a finding, and names the first few. */
static void note(size_t *count, const cli_change *row, const char *what)
{
    if ((*count)++ >= MOST_ROWS_NAMED)
        return;
    cli_warn("%s %s, %s time: %s", cli_kind_words[row->kind], cli_change_label(row).text,
             cli_clock_words[row->clock], what);
}

static void check_row(const cli_change *row, double limit_percent, findings *found)
{
    bool above = row->change_percent > limit_percent;
    found->compared += row->sides[CLI_A].count && row->sides[CLI_B].count;
    found->operations_differ |= row->kind != CLI_REGION_ROW && cli_calls_differ(row);
    if (above && row->verdict == CLI_SLOWER)
        note(&found->regressions, row, "slower by more than the limit and the noise");
    else if (above && row->verdict == CLI_NOISE_UNKNOWN)
        note(&found->doubts, row, "above the limit, but one call cannot tell that from noise");
    else if (above)
        note(&found->hidden_by_noise, row,
             "above the limit, but within the noise; more calls would settle it");
    else if (row->kind == CLI_REGION_ROW && row->verdict == CLI_ONLY_IN_A)
        note(&found->doubts, row, "measured in A, but not in B");
    else if (row->uncovered)
        note(&found->doubts, row, "new in B, and in no region that could be compared");
}

static bool has_operations(const prof_trace *trace)
{
    return trace->devices.count != 0;
}

static void check_traces(const cli_comparison *comparison, double limit_percent, findings *found)
{
    prof_trace *const *traces = comparison->traces;
    for (int side = 0; side < CLI_SIDES; side++) {
        profi_path_label path = profi_path_label_of(traces[side]->files->path);
        if (!cli_trace_is_complete(traces[side])) {
            cli_warn("%s is incomplete; `gpuprof report` says what it lacks", path.text);
            found->doubts++;
        }
        if (!has_operations(traces[side]) && has_operations(traces[!side])) {
            cli_warn("%s has no GPU work, but the other trace has", path.text);
            found->doubts++;
        }
    }
    /* More launches, or other kernels, show in the time of the region around them, if there
     * is one. */
    const uint64_t *outside_ns = comparison->outside_ns;
    if (found->operations_differ &&
        (double)outside_ns[CLI_B] > (double)outside_ns[CLI_A] * (1 + limit_percent / 100)) {
        cli_warn("GPU time outside the compared regions grew from %s to %s with other launches, "
                 "which no time per "
                 "call can show; compare runs of one length, or put a region around each step",
                 profi_figure_ns(outside_ns[CLI_A]).text, profi_figure_ns(outside_ns[CLI_B]).text);
        found->doubts++;
    }
    if (!found->compared) {
        cli_warn("the traces have no row in common");
        found->doubts++;
    }
}

int cli_judge(const cli_comparison *comparison, double limit_percent)
{
    findings found = {0};
    for (size_t i = 0; i < comparison->changes.count; i++)
        check_row(profi_vector_pointer(&comparison->changes, i), limit_percent, &found);
    check_traces(comparison, limit_percent, &found);
    if (found.regressions) {
        fprintf(stderr, "gpuprof: failed: rows slower by more than %g%%: %zu\n", limit_percent,
                found.regressions);
        return CLI_FINDING;
    }
    if (found.doubts) {
        fprintf(stderr,
                "gpuprof: undecided: a regression above %g%% cannot be ruled out; --filter, --from "
                "and --to narrow the comparison\n",
                limit_percent);
        return CLI_ERROR;
    }
    fprintf(stderr, "gpuprof: passed: no row of %zu is slower by more than %g%% and the noise\n",
            found.compared, limit_percent);
    return CLI_OK;
}
