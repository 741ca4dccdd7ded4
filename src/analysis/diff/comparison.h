/* Two sides, A and B, compared by the time per call of each region, kernel and kind of copy. A side
 * has one or more runs of each rank, and each rank is compared with itself. */
#pragma once

#include "analysis/diff/estimate.h"
#include "core/periods.h"
#include "core/sink.h"

enum {
    PROFI_A,
    PROFI_B,
    PROFI_SIDES
};

typedef enum {
    PROFI_REGION_CHANGE,
    PROFI_KERNEL_CHANGE,
    PROFI_TRANSFER_CHANGE,
    PROFI_CHANGE_KINDS
} profi_change_kind;

typedef enum {
    PROFI_HOST_CLOCK,
    PROFI_EVENT_CLOCK,
    PROFI_GPU_CLOCK,
    PROFI_ALL_THREADS_CLOCK, /* GPU time, with that of other threads */
    PROFI_CLOCKS
} profi_change_clock;

typedef enum {
    PROFI_OF_MEDIAN, /* not shown; it can settle what a few long calls leave in doubt */
    PROFI_OF_MEAN,
    PROFI_OF_PERCENTILE /* if one was asked for */
} profi_measure_kind;

typedef enum {
    PROFI_WITHIN_NOISE,
    PROFI_SLOWER,
    PROFI_FASTER,
    PROFI_NOISE_UNKNOWN,
    PROFI_ONLY_IN_A,
    PROFI_ONLY_IN_B
} profi_change_verdict;

/* In rising order of gravity. */
typedef enum {
    PROFI_PASSED,
    PROFI_UNDECIDED,
    PROFI_FAILED
} profi_outcome;

/* One figure of a row, on both sides. */
typedef struct {
    profi_estimates sides[PROFI_SIDES];
    profi_noise noise;
    double change_percent; /* of A's figure; NaN if a side is empty, infinite if only A's is 0 */
    double noise_percent;  /* NaN if unknown */
    profi_change_verdict verdict;
} profi_difference;

typedef struct {
    int32_t number; /* PROFI_NO_RANK if ranks are not told apart */
    profi_map rows;
    profi_map paths;
    /* Sums over the runs. */
    uint32_t runs[PROFI_SIDES];
    uint64_t measured_ns[PROFI_SIDES]; /* the longest of the outermost regions' and GPU's times */
    uint64_t gpu_ns[PROFI_SIDES];
    uint64_t span_ns[PROFI_SIDES];    /* from the first operation to the last, on any device */
    uint64_t outside_ns[PROFI_SIDES]; /* GPU time launched in no region that both sides have */
} profi_compared_rank;

typedef struct {
    profi_change_kind kind;
    profi_change_clock clock;
    const prof_name *name; /* a kernel's is its symbol */
    char *demangled;       /* or NULL */
    const profi_compared_rank *rank;
    uint64_t calls[PROFI_SIDES], total_ns[PROFI_SIDES]; /* of all runs */
    bool wanted;                                        /* it is among the changes */
    bool uncovered;        /* somewhere, neither it nor a region around it is on both sides */
    profi_outcome outcome; /* set by the gate */

    profi_batch_means series; /* of the current run, as are the times */
    profi_thinned_times times;
    profi_map shapes; /* a pair of series for each launch shape or size of copy */

    profi_difference of[]; /* profi_comparison_measures() of them */
} profi_change;

/* What a run's records show of names and paths that found no room. */
typedef enum {
    PROFI_NO_FOLD,
    PROFI_POSSIBLE_FOLD, /* a region's name is a pattern, as a trigger's stand-in is */
    PROFI_CERTAIN_FOLD
} profi_fold_evidence;

/* It must not be moved. */
typedef struct {
    double percentile;           /* 0 for none */
    bool without_helper_regions; /* some run is too old to have their GPU time */
    bool is_filtered;
    profi_vector changes; /* profi_change *: by kind, then the largest effect first */
    profi_map ranks;

    profi_budget budget;
    profi_names names;
    bool out_of_memory;

    /* The current run. Its maps go by its own ids. */
    int side;
    profi_compared_rank *rank;
    profi_map run_rows, run_paths;
    profi_fold_evidence run_fold;
    uint64_t run_gpu_ns;
    profi_period run_span;
} profi_comparison;

static inline profi_measure_kind profi_comparison_measures(const profi_comparison *comparison)
{
    return (comparison->percentile > 0 ? PROFI_OF_PERCENTILE : PROFI_OF_MEAN) + 1;
}

void profi_comparison_init(profi_comparison *comparison);
void profi_comparison_free(profi_comparison *comparison);

/* Returns the sink for one process's records, in which each region must come once, with all its
 * steps. Nothing that they point to is needed after the run's end. */
profi_sink profi_comparison_begin_run(profi_comparison *comparison, int side, int32_t rank);
void profi_comparison_end_run(profi_comparison *comparison, uint64_t length_ns);

/* Fills `changes`, after the last run. `filter`, unless NULL, is text that a row's name must hold.
 */
prof_status profi_comparison_finish(profi_comparison *comparison, const char *filter);

/* The row's name as people read it. */
static inline const char *profi_change_name(const profi_change *change)
{
    return change->demangled ? change->demangled : change->name->text;
}

static inline bool profi_change_is_shared(const profi_change *change)
{
    return change->calls[PROFI_A] && change->calls[PROFI_B];
}

/* A sum over one side's runs, for one run. */
static inline double profi_per_run(const profi_compared_rank *rank, const uint64_t *sums, int side)
{
    return rank->runs[side] ? (double)sums[side] / rank->runs[side] : 0;
}

static inline bool profi_change_calls_differ(const profi_change *change)
{
    return profi_per_run(change->rank, change->calls, PROFI_A) !=
           profi_per_run(change->rank, change->calls, PROFI_B);
}

static inline double profi_difference_ns(const profi_difference *difference)
{
    return difference->sides[PROFI_B].mean - difference->sides[PROFI_A].mean;
}
