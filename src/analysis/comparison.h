/* Two runs, A and B, compared by the time per call of each region, kernel and kind of copy. */
#pragma once

#include "core/sink.h"

#define PROFI_SERIES_GROUPS 32

/* The mean of a series of times, and how far it can be trusted. Neighbouring times are seldom
 * independent, since clocks and caches drift, so the error is judged from the means of long groups
 * of them: the method of batch means. All zero is an empty series. */
typedef struct {
    uint64_t count;
    uint64_t total_ns;
    unsigned doublings; /* a group holds 2^doublings times */
    uint64_t group_ns[PROFI_SERIES_GROUPS];
} profi_series;

/* The series must not be empty. */
static inline double profi_series_mean(const profi_series *series)
{
    return (double)series->total_ns / (double)series->count;
}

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
    PROFI_CLOCKS
} profi_change_clock;

typedef enum {
    PROFI_WITHIN_NOISE,
    PROFI_SLOWER,
    PROFI_FASTER,
    PROFI_NOISE_UNKNOWN,
    PROFI_ONLY_IN_A,
    PROFI_ONLY_IN_B
} profi_change_verdict;

typedef struct {
    profi_change_kind kind;
    profi_change_clock clock;
    const prof_name *name; /* a kernel's is its symbol */
    char *demangled;       /* or NULL */
    profi_series sides[PROFI_SIDES];
    profi_map shapes;      /* a pair of series for each launch shape or size of copy */
    double change_percent; /* of A's mean; NaN if a side is empty, infinite if only A's is 0 */
    double noise_percent;  /* NaN if unknown */
    profi_change_verdict verdict;
    bool uncovered; /* somewhere, neither it nor a region around it is in both runs */
} profi_change;

typedef struct {
    struct profi_comparison *comparison;
    int side;
    profi_map rows;      /* the comparison's rows, by this run's own name ids */
    profi_map paths;     /* the GPU time of each, by path id */
    uint64_t outside_ns; /* GPU time launched in no region that both runs have */
} profi_compared_run;

/* It must not be moved. */
typedef struct profi_comparison {
    profi_names *names;
    profi_compared_run runs[PROFI_SIDES];
    profi_map rows;
    profi_vector changes; /* profi_change *: by kind, then the largest effect first */
    bool out_of_memory;
} profi_comparison;

/* The rows' names are interned in `names`, which must outlive the comparison. */
void profi_comparison_init(profi_comparison *comparison, profi_names *names);
void profi_comparison_free(profi_comparison *comparison);

/* Takes the records of one side. Each region must come once, with all its steps. */
profi_sink profi_comparison_sink(profi_comparison *comparison, int side);

/* Fills `changes`, once both sides have had their records. `filter`, unless NULL, is text that a
 * row's name must hold. */
prof_status profi_comparison_finish(profi_comparison *comparison, const char *filter);

/* The row's name as people read it. */
static inline const char *profi_change_name(const profi_change *change)
{
    return change->demangled ? change->demangled : change->name->text;
}
