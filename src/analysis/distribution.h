/* The count, sum, extremes and percentiles of one counter. All zero is an empty one. */
#pragma once

#include "core/names.h"
#include "core/sample.h"

#include <string.h>

#define PROFI_BUCKET_COUNT_BITS 46

/* A sparse histogram of doubles, with 64 buckets to each power of two: the middle of a bucket is
 * within 0.8% of any value in it. All zero is an empty one. */
typedef struct {
    uint64_t *buckets; /* sorted; each has a key in its high bits and a count in the rest */
    uint32_t size;
    uint32_t capacity;
    uint32_t offset;        /* index less key, of the last bucket that had to be searched for */
    bool incomplete;        /* a value found no room, so no percentile is known */
    bool loss_is_uncounted; /* there was no budget to count that in, so describing it must fail */
} profi_histogram;

/* The sign, the exponent and six bits of the fraction, arranged to sort as the values do. */
static inline uint64_t profi_histogram_key(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits >> 63 ? ~bits : bits | UINT64_C(1) << 63) >> PROFI_BUCKET_COUNT_BITS;
}

/* Growth beyond the first few buckets is charged to `budget`, unless that is NULL. */
void profi_histogram_add_key(profi_histogram *histogram, uint64_t key, uint64_t count,
                             profi_budget *budget);

/* Among common values no bucket is missing, so a key is a fixed distance from its index. */
static inline uint32_t profi_histogram_likely_index(const profi_histogram *histogram, uint64_t key)
{
    return (uint32_t)key + histogram->offset;
}

static inline void profi_histogram_prefetch(const profi_histogram *histogram, double value)
{
    uint32_t at = profi_histogram_likely_index(histogram, profi_histogram_key(value));
    if (at < histogram->size)
        __builtin_prefetch(&histogram->buckets[at], 1);
}

/* The value must not be NaN. */
static inline void profi_histogram_add(profi_histogram *histogram, double value,
                                       profi_budget *budget)
{
    uint64_t key = profi_histogram_key(value);
    uint32_t at = profi_histogram_likely_index(histogram, key);
    if (PROFI_LIKELY(at < histogram->size &&
                     histogram->buckets[at] >> PROFI_BUCKET_COUNT_BITS == key))
        histogram->buckets[at]++;
    else
        profi_histogram_add_key(histogram, key, 1, budget);
}

/* For each of the rising `bounds`, how many values lie in its bucket or a lower one. */
void profi_histogram_count_up_to(const profi_histogram *histogram, const uint64_t *bounds,
                                 size_t count, uint64_t *counts);

void profi_histogram_free(profi_histogram *histogram, profi_budget *budget);

__extension__ typedef __int128 profi_wide;

typedef struct {
    union {
        profi_wide integer; /* an H100 passes 64 bits of FLOP in hours */
        double real;
    } sum;
    uint64_t count;
    uint64_t zeros; /* times of 0, which are common, are kept out of the histogram */
    profi_value min, max;
    profi_histogram histogram;
} profi_distribution;

/* The statistics of a distribution, in the order in which they are added to a sample. */
#define PROFI_STATISTICS 8
#define PROFI_STATISTIC_NAMES(counter)                                                             \
    ((const char *const[PROFI_STATISTICS]){counter ".total", counter ".count", counter ".min",     \
                                           counter ".max", counter ".mean", counter ".p50",        \
                                           counter ".p90", counter ".p99"})

static inline void profi_distribution_add_zeros(profi_distribution *times, uint64_t count)
{
    times->count += count;
    times->zeros += count;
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
    profi_histogram_add(&times->histogram, (double)(int64_t)ns, budget);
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
