/* The count, sum, extremes and percentiles of one counter. All zero is an empty one. */
#pragma once

#include "analysis/totals/histogram.h"
#include "core/sample.h"

/* Its usual alignment would only add padding. */
__extension__ typedef __int128 profi_wide __attribute__((aligned(8)));

typedef struct {
    union {
        profi_wide integer; /* an H100 passes 64 bits of FLOP in hours */
        double real;
    } sum;
    uint64_t count; /* times of 0, which are common, are kept out of the histogram */
    profi_value min, max;
    profi_histogram histogram;
} profi_distribution;

_Static_assert(sizeof(profi_distribution) == PROFI_CACHE_LINE, "adding a value touches one line");

/* The statistics of a distribution, in the order in which they are added to a sample. */
#define PROFI_STATISTICS 8
#define PROFI_STATISTIC_NAMES(counter)                                                             \
    ((const char *const[PROFI_STATISTICS]){counter ".total", counter ".count", counter ".min",     \
                                           counter ".max", counter ".mean", counter ".p50",        \
                                           counter ".p90", counter ".p99"})

static inline void profi_distribution_add_zeros(profi_distribution *times, uint64_t count)
{
    times->count += count;
    times->min.u = count ? 0 : times->min.u;
}

/* For times, which stay below 2^63. */
static inline void profi_distribution_add_ns(profi_distribution *times, uint64_t ns,
                                             profi_budget *budget)
{
    if (!ns) {
        profi_distribution_add_zeros(times, 1);
        return;
    }
    times->count++;
    if (PROFI_UNLIKELY(ns < times->min.u || times->count == 1))
        times->min.u = ns;
    if (PROFI_UNLIKELY(ns > times->max.u))
        times->max.u = ns;
    times->sum.integer += ns;
    profi_histogram_add(&times->histogram, profi_histogram_key_of_ns(ns), budget);
}

void profi_distribution_add(profi_distribution *distribution, prof_counter_type type,
                            profi_value value, profi_budget *budget);

/* The target is not charged to any budget. */
void profi_distribution_merge(profi_distribution *target, const profi_distribution *source,
                              prof_counter_type type);

/* `total` is given apart, since for GPU time it also covers instances not measured whole. */
void profi_distribution_describe_ns(const profi_distribution *times, uint64_t total,
                                    const char *const names[PROFI_STATISTICS], prof_sample *sample);

void profi_distribution_describe(const profi_distribution *distribution, prof_counter_type type,
                                 const char *name, prof_sample *sample);

/* A percentile of some times, or 0 if it is unknown. */
uint64_t profi_distribution_percentile_ns(const profi_distribution *times, unsigned percent);

/* The sum of the times that lie in buckets above `bound_ns`, as exact as a bucket is. */
uint64_t profi_distribution_sum_above(const profi_distribution *times, uint64_t bound_ns,
                                      uint64_t *count);
