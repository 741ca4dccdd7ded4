/* Reads the traces of a comparison, and says what the gate made of it. */
#include "report/diff.h"

#include "trace/trace.h"

#include <inttypes.h>
#include <stdlib.h>

#define COLUMNS_BEFORE_NAME 86

const char *const profi_kind_words[] = {"region", "kernel", "transfer"};
const char *const profi_clock_words[] = {"host", "event", "gpu", "all gpu"};
const char *const profi_verdict_words[] = {"within noise",  "slower",    "faster",
                                           "noise unknown", "only in A", "only in B"};
const char *const profi_outcome_words[] = {"passed", "undecided", "failed"};

profi_diff_run profi_diff_sum(const profi_vector *runs)
{
    const profi_diff_run *each = runs->items;
    profi_diff_run sum = each[0];
    for (size_t i = 1; i < runs->count; i++) {
        sum.ns += each[i].ns;
        sum.lost += each[i].lost;
        sum.complete &= each[i].complete;
    }
    return sum;
}

void profi_diff_init(profi_diff *diff)
{
    *diff = (profi_diff){.bold = "", .plain = ""};
    profi_comparison_init(&diff->comparison);
}

void profi_diff_free(profi_diff *diff)
{
    for (int side = 0; side < PROFI_SIDES; side++) {
        for (size_t i = 0; i < diff->runs[side].count; i++)
            free(((profi_diff_run *)diff->runs[side].items)[i].path);
        profi_vector_free(&diff->runs[side]);
    }
    profi_labels_free(&diff->labels);
    profi_comparison_free(&diff->comparison);
}

static void describe_losses(const profi_run_state *state, profi_diff_run *run)
{
    static const char *const remedies[PROFI_LOSS_CAUSES] = {
        [PROFI_LOST_LOG_FULL] = "raise log_bytes, and record it again",
        [PROFI_LOST_DROPPED] = "raise activity_bytes, and record it again",
        [PROFI_LOST_NO_ROOM] = "raise table_bytes, and record it again",
        [PROFI_LOST_TRACE] = "check the disk, and record it again",
        [PROFI_LOST_UNKNOWN] = "use a newer gpuprof"};
    int most = 0;
    for (int cause = 1; cause < PROFI_LOSS_CAUSES; cause++)
        most = state->lost[cause] > state->lost[most] ? cause : most;
    snprintf(run->lack, sizeof run->lack, "records lost: %" PRIu64 ", %s as %s; %s", run->lost,
             state->lost[most] == run->lost ? "all" : "chiefly", profi_loss_name(most),
             remedies[most] ? remedies[most] : "docs/counters.md explains that counter");
}

/* Most of what a run folds is stacks and kernels by region, which no comparison reads. So only a
 * fold that shows in the records counts, and trouble with stacks does not. */
static void find_lack(const profi_comparison *comparison, const profi_run_state *state,
                      bool has_folded, profi_diff_run *run)
{
    static const char *const folds[] = {
        [PROFI_NO_FOLD] = "",
        [PROFI_POSSIBLE_FOLD] = "the tables were full, and a region whose name is a pattern may "
                                "stand for others; raise table_bytes, and record it again",
        [PROFI_CERTAIN_FOLD] =
            "some regions or kernels found no room, and lost their name or their place in the "
            "tree; raise table_bytes or set fold, and record it again"};
    int troubled = 0;
    while (troubled < PROFI_SOURCES &&
           (troubled == PROFI_SOURCE_STACKS || !state->sources[troubled].warning))
        troubled++;
    if (run->lost && !state->sources[PROFI_SOURCE_TRACE].warning)
        describe_losses(state, run);
    else if (troubled < PROFI_SOURCES)
        snprintf(run->lack, sizeof run->lack,
                 "the source \"%s\" was in trouble; `gpuprof report` says why",
                 profi_source_name(troubled));
    else if (state->pending)
        snprintf(
            run->lack, sizeof run->lack,
            "some GPU work had not finished; synchronise before the run ends, or raise wait_ms");
    else if (has_folded)
        snprintf(run->lack, sizeof run->lack, "%s", folds[comparison->run_fold]);
    run->complete = !*run->lack;
}

static bool accept_without_totals(void *context, const profi_path *path)
{
    (void)context;
    (void)path;
    return true;
}

prof_status profi_diff_add(profi_diff *diff, int side, int32_t rank, prof_trace *trace)
{
    trace->paths.accept = accept_without_totals;
    profi_sink sink = profi_comparison_begin_run(&diff->comparison, side, rank);
    prof_status status = profi_trace_walk(trace, trace->window, &sink);
    if (status != PROF_OK)
        return status;
    const profi_run_state *state = profi_trace_state(trace);
    profi_diff_run *run = profi_vector_push(&diff->runs[side], sizeof *run);
    if (!run)
        return PROFI_FAIL_NO_MEMORY();
    *run = (profi_diff_run){strdup(trace->processes->path), rank, state->now_ns - state->start_ns,
                            .lost = profi_run_state_lost(state)};
    /* A part may hold regions that were folded before it began, such as a graph's. */
    find_lack(&diff->comparison, state, state->folded || trace->files->folded_before, run);
    profi_comparison_end_run(&diff->comparison, run->ns);
    return run->path ? PROF_OK : PROFI_FAIL_NO_MEMORY();
}

prof_status profi_diff_finish(profi_diff *diff, const char *filter, size_t columns)
{
    prof_status status = profi_comparison_finish(&diff->comparison, filter);
    for (size_t i = 0; i < diff->comparison.changes.count; i++) {
        const profi_change *row = profi_vector_pointer(&diff->comparison.changes, i);
        if (row->kind == PROFI_KERNEL_CHANGE)
            profi_labels_add(&diff->labels, profi_change_name(row));
    }
    profi_labels_make(&diff->labels, profi_label_width(columns, COLUMNS_BEFORE_NAME));
    return status;
}

void profi_diff_judge(profi_diff *diff, double limit_percent, double small_percent)
{
    diff->judged = true;
    diff->judgement = (profi_judgement){limit_percent, .small_percent = small_percent};
    for (int side = 0; side < PROFI_SIDES; side++) {
        const profi_diff_run *runs = diff->runs[side].items;
        for (size_t i = 0; i < diff->runs[side].count; i++)
            if (!runs[i].complete)
                profi_judgement_add(&diff->judgement,
                                    (profi_reason){PROFI_UNDECIDED, .file = runs[i].path},
                                    "the trace is incomplete: %s", runs[i].lack);
    }
    profi_judge(&diff->comparison, &diff->judgement);
}

void profi_diff_write_outcome(const profi_diff *diff, FILE *out)
{
    const profi_judgement *gate = &diff->judgement;
    fprintf(out, "%s: ", profi_outcome_words[gate->outcome]);
    if (gate->outcome == PROFI_FAILED)
        fprintf(out, "rows slower by more than %g%%: %zu", gate->limit_percent,
                gate->counts[PROFI_FAILED]);
    else if (gate->outcome == PROFI_UNDECIDED)
        fprintf(out,
                "a regression above %g%% cannot be ruled out; --filter, --from and --to narrow the "
                "comparison",
                gate->limit_percent);
    else
        fprintf(out, "no row of %zu is slower by more than %g%% and adds over %g%% to the run",
                gate->compared, gate->limit_percent, gate->small_percent);
}

void profi_diff_write_name(const profi_diff *diff, const profi_change *row,
                           profi_text_writer *write_name, FILE *out)
{
    const char *name = profi_change_name(row);
    if (row->kind == PROFI_KERNEL_CHANGE)
        write_name(out, profi_labels_find(&diff->labels, name));
    else
        write_name(out, profi_label_of(name).text);
}

void profi_diff_write_reason(const profi_diff *diff, const profi_reason *reason,
                             profi_text_writer *write_name, FILE *out)
{
    if (reason->rank && reason->rank->number != PROFI_NO_RANK)
        fprintf(out, "rank %" PRId32 ": ", reason->rank->number);
    if (reason->row) {
        fprintf(out, "%s ", profi_kind_words[reason->row->kind]);
        profi_diff_write_name(diff, reason->row, write_name, out);
        fprintf(out, ", %s time: ", profi_clock_words[reason->row->clock]);
    }
    if (reason->file) {
        write_name(out, profi_path_label_of(reason->file).text);
        fputs(": ", out);
    }
    fputs(reason->text, out);
}

const profi_reason *profi_diff_reason(const profi_diff *diff, size_t index)
{
    const profi_judgement *gate = &diff->judgement;
    for (int outcome = PROFI_FAILED; outcome >= PROFI_PASSED; outcome--) {
        size_t kept = PROFI_MIN(gate->counts[outcome], PROFI_COUNT(gate->reasons[outcome]));
        if (index < kept)
            return &gate->reasons[outcome][index];
        index -= kept;
    }
    return NULL;
}
