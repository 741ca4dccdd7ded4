#include "analysis/diff/judgement.h"

#include <math.h>
#include <stdarg.h>

/* How often a row that is exactly at the limit may pass. */
#define RISK_OF_PASSING 0.05

/* The rows of a rank whose changes are each too small to matter, summed over a run of B. */
typedef struct {
    double before_ns, added_ns;
    double chance_ns;     /* the sum of their noise, in case it all goes one way */
    double doubt_squares; /* and its sum of squares, for the usual case */
} small_rows;

/* What all the rows of a rank are judged by. */
typedef struct {
    double limit; /* a share of a row's time */
    double small_ns;
    double risk; /* that chance fails one row */
} standard;

void profi_judgement_add(profi_judgement *judgement, profi_reason reason, const char *format, ...)
{
    judgement->outcome = PROFI_MAX(judgement->outcome, reason.outcome);
    size_t index = judgement->counts[reason.outcome]++;
    if (index >= PROFI_COUNT(judgement->reasons[0]))
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason.text, sizeof reason.text, format, arguments);
    va_end(arguments);
    judgement->reasons[reason.outcome][index] = reason;
}

static standard standard_for(const profi_judgement *judgement, const profi_compared_rank *rank,
                             double risk)
{
    double measured_ns = profi_per_run(rank, rank->measured_ns, PROFI_B);
    return (standard){judgement->limit_percent / 100, measured_ns * judgement->small_percent / 100,
                      risk};
}

static double calls_of(const profi_change *row)
{
    return profi_per_run(row->rank, row->calls, PROFI_B);
}

/* The most that the gate lets a call grow by, in ns. */
static double allowance(const profi_change *row, profi_measure_kind measure, standard by)
{
    return fmax(by.limit * row->of[measure].sides[PROFI_A].mean, by.small_ns / calls_of(row));
}

static bool is_shown_slower(const profi_change *row, profi_measure_kind measure, standard by)
{
    double change = profi_difference_ns(&row->of[measure]);
    return change > allowance(row, measure, by) &&
           change > profi_noise_margin(&row->of[measure].noise, by.risk);
}

/* How much larger the true change may be. It is 0 for a row with one call, whose noise is unknown.
 */
static double doubt_of(const profi_difference *difference)
{
    return fmax(profi_noise_margin(&difference->noise, RISK_OF_PASSING), 0);
}

/* The gate as a whole takes the usual risk. It is divided among the rows that are noisy enough for
 * chance to take them past their allowance. */
static double risk_for_each(const profi_comparison *comparison, const profi_judgement *judgement)
{
    double noisy = 0;
    for (size_t i = 0; i < comparison->changes.count; i++) {
        const profi_change *row = profi_vector_pointer(&comparison->changes, i);
        standard by = standard_for(judgement, row->rank, 0);
        for (profi_measure_kind measure = PROFI_OF_MEAN;
             measure < profi_comparison_measures(comparison); measure++)
            noisy += profi_change_is_shared(row) &&
                     1.5 * profi_noise_margin(&row->of[measure].noise, PROFI_USUAL_RISK) >
                         allowance(row, measure, by);
    }
    return PROFI_USUAL_RISK / fmax(noisy, 1);
}

static profi_outcome judge_measure(const profi_change *row, profi_measure_kind measure,
                                   const char *what, standard by, profi_judgement *judgement)
{
    const profi_difference *difference = &row->of[measure], *median = &row->of[PROFI_OF_MEDIAN];
    double change = profi_difference_ns(difference), most = change + doubt_of(difference);
    profi_reason reason = {PROFI_FAILED, .row = row, .rank = row->rank};
    char figure[32] = "up from 0";
    if (isfinite(difference->change_percent))
        snprintf(figure, sizeof figure, "%+.1f%%", difference->change_percent);
    if (most <= allowance(row, measure, by)) {
        reason.outcome = PROFI_PASSED;
        if (difference->verdict == PROFI_SLOWER &&
            difference->change_percent > judgement->limit_percent)
            profi_judgement_add(judgement, reason, "%s %s, which adds only %s to the run", what,
                                figure, profi_figure_ns((uint64_t)(change * calls_of(row))).text);
    } else if (is_shown_slower(row, measure, by)) {
        profi_judgement_add(judgement, reason, "%s %s, slower by more than the limit and the noise",
                            what, figure);
    } else if (measure == PROFI_OF_MEAN && row->shapes.count <= 1 &&
               isfinite(median->change_percent) && is_shown_slower(row, PROFI_OF_MEDIAN, by)) {
        profi_judgement_add(judgement, reason,
                            "median %+.1f%%, slower by more than the limit and the noise",
                            median->change_percent);
    } else {
        reason.outcome = PROFI_UNDECIDED;
        profi_judgement_add(judgement, reason, "%s %s, but %s", what, figure,
                            difference->verdict == PROFI_NOISE_UNKNOWN
                                ? "one call cannot tell that from noise"
                                : "the noise could hide a slowdown above the limit; more calls or "
                                  "runs would settle it");
    }
    return reason.outcome;
}

static void judge_row(const profi_comparison *comparison, profi_change *row, standard by,
                      profi_judgement *judgement)
{
    if (profi_change_is_shared(row)) {
        judgement->compared++;
        char percentile[32];
        snprintf(percentile, sizeof percentile, "p%g", comparison->percentile);
        for (profi_measure_kind measure = PROFI_OF_MEAN;
             measure < profi_comparison_measures(comparison); measure++) {
            profi_outcome outcome = judge_measure(
                row, measure, measure == PROFI_OF_MEAN ? "mean" : percentile, by, judgement);
            row->outcome = PROFI_MAX(row->outcome, outcome);
        }
        return;
    }
    bool was_lost = row->calls[PROFI_A] && row->kind == PROFI_REGION_CHANGE;
    bool is_new = row->uncovered && profi_per_run(row->rank, row->total_ns, PROFI_B) > by.small_ns;
    if (!(was_lost || is_new) || !row->rank->runs[PROFI_A] || !row->rank->runs[PROFI_B])
        return;
    row->outcome = PROFI_UNDECIDED;
    profi_judgement_add(judgement, (profi_reason){row->outcome, .row = row, .rank = row->rank},
                        "%s",
                        was_lost ? "measured in A, but not in B"
                                 : "new in B, and in no region that could be compared");
}

static void add_if_small(const profi_change *row, standard by, small_rows *sum)
{
    const profi_difference *mean = &row->of[PROFI_OF_MEAN];
    double calls = calls_of(row), before_ns = mean->sides[PROFI_A].mean * calls;
    if (!profi_change_is_shared(row) || row->outcome || by.limit * before_ns >= by.small_ns)
        return;
    sum->before_ns += before_ns;
    sum->added_ns += profi_difference_ns(mean) * calls;
    sum->doubt_squares += pow(doubt_of(mean) * calls, 2);
    /* The whole change of a row with a single call may be chance. */
    sum->chance_ns += calls * (mean->verdict == PROFI_NOISE_UNKNOWN
                                   ? fabs(profi_difference_ns(mean))
                                   : profi_noise_margin(&mean->noise, PROFI_USUAL_RISK));
}

/* Changes that are each too small to matter may matter together. */
static void judge_together(const small_rows *sum, const char *what, profi_reason reason,
                           standard by, profi_judgement *judgement)
{
    if (sum->added_ns + sqrt(sum->doubt_squares) <= fmax(by.limit * sum->before_ns, by.small_ns))
        return;
    bool failed =
        sum->added_ns > fmax(fmax(by.limit * sum->before_ns, by.small_ns), sum->chance_ns);
    reason.outcome = failed ? PROFI_FAILED : PROFI_UNDECIDED;
    profi_judgement_add(judgement, reason, "the small %s together go from %s to %s, %s", what,
                        profi_figure_ns((uint64_t)sum->before_ns).text,
                        profi_figure_ns((uint64_t)fmax(sum->before_ns + sum->added_ns, 0)).text,
                        failed ? "slower by more than the limit and the noise"
                               : "and the noise could hide a slowdown above the limit");
}

static void judge_rank(const profi_compared_rank *rank, standard by, profi_judgement *judgement)
{
    profi_reason reason = {PROFI_UNDECIDED, .rank = rank};
    for (int side = 0; side < PROFI_SIDES; side++) {
        if (!rank->runs[side]) {
            profi_judgement_add(judgement, reason, "%c has no run of it", 'A' + side);
            return;
        }
        if (!rank->gpu_ns[side] && rank->gpu_ns[!side])
            profi_judgement_add(judgement, reason, "%c has no GPU work, but %c has", 'A' + side,
                                'B' - side);
    }
    small_rows regions = {0}, operations = {0};
    bool operations_differ = false;
    const profi_change *row;
    for (uint32_t cursor = 0; (row = profi_map_next(&rank->rows, &cursor));) {
        bool is_operation = row->kind != PROFI_REGION_CHANGE;
        operations_differ |= row->wanted && is_operation && profi_change_calls_differ(row);
        if (row->wanted && (is_operation || row->clock == PROFI_HOST_CLOCK))
            add_if_small(row, by, is_operation ? &operations : &regions);
    }
    judge_together(&regions, "regions' host times", reason, by, judgement);
    judge_together(&operations, "kernels and copies", reason, by, judgement);

    /* More launches, or other kernels, show in the time of the region around them, if there
     * is one. */
    double a_ns = profi_per_run(rank, rank->outside_ns, PROFI_A);
    double b_ns = profi_per_run(rank, rank->outside_ns, PROFI_B);
    if (operations_differ && b_ns - a_ns > fmax(by.limit * a_ns, by.small_ns))
        profi_judgement_add(
            judgement, reason,
            "GPU time outside the compared regions grew from %s to %s with other launches, "
            "which no time per call can show; compare runs of one length, or put a region around "
            "each step",
            profi_figure_ns((uint64_t)a_ns).text, profi_figure_ns((uint64_t)b_ns).text);
}

/* If the GPU's work is in no region, no row shows a host that has become slower. The span does. */
static void judge_span(const profi_compared_rank *rank, standard by, profi_judgement *judgement)
{
    double a_ns = profi_per_run(rank, rank->span_ns, PROFI_A);
    double b_ns = profi_per_run(rank, rank->span_ns, PROFI_B);
    double added_work_ns =
        profi_per_run(rank, rank->gpu_ns, PROFI_B) - profi_per_run(rank, rank->gpu_ns, PROFI_A);
    if (a_ns > 0 && 2 * rank->outside_ns[PROFI_B] > rank->gpu_ns[PROFI_B] &&
        b_ns - a_ns - fmax(added_work_ns, 0) > fmax(by.limit * a_ns, by.small_ns))
        profi_judgement_add(
            judgement, (profi_reason){PROFI_UNDECIDED, .rank = rank},
            "the time from the first operation to the last grew from %s to %s, by more than the "
            "GPU's work did, so the host may be slower; put a region around each step to compare "
            "it",
            profi_figure_ns((uint64_t)a_ns).text, profi_figure_ns((uint64_t)b_ns).text);
}

void profi_judge(const profi_comparison *comparison, profi_judgement *judgement)
{
    double risk = risk_for_each(comparison, judgement);
    for (size_t i = 0; i < comparison->changes.count; i++) {
        profi_change *row = profi_vector_pointer(&comparison->changes, i);
        judge_row(comparison, row, standard_for(judgement, row->rank, risk), judgement);
    }
    const profi_compared_rank *rank;
    for (uint32_t cursor = 0; (rank = profi_map_next(&comparison->ranks, &cursor));) {
        standard by = standard_for(judgement, rank, risk);
        judge_rank(rank, by, judgement);
        if (!comparison->is_filtered)
            judge_span(rank, by, judgement);
    }
    if (!judgement->compared)
        profi_judgement_add(judgement, (profi_reason){.outcome = PROFI_UNDECIDED},
                            "the traces have no row in common");
}
