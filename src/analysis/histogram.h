/* A sparse histogram of doubles, with 64 buckets to each power of two: the middle of a bucket is
 * within 0.8% of any value in it. All zero is an empty one. */
#ifndef PROFI_HISTOGRAM_H
#define PROFI_HISTOGRAM_H

#include "core/budget.h"

#include <string.h>

#define PROFI_BUCKET_COUNT_BITS 46

typedef struct {
    uint64_t *buckets; /* sorted; a key above a count */
    uint32_t size;
    uint32_t capacity;
    uint32_t offset; /* from key to place, for the last bucket that had to be searched for */
    bool incomplete; /* a value found no room, so no percentile is known */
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

/* Where values are common no bucket is missing, so distance in keys is distance in place. */
static inline uint32_t profi_histogram_likely_place(const profi_histogram *histogram, uint64_t key)
{
    return (uint32_t)key + histogram->offset;
}

static inline void profi_histogram_prefetch(const profi_histogram *histogram, double value)
{
    uint32_t at = profi_histogram_likely_place(histogram, profi_histogram_key(value));
    if (at < histogram->size)
        __builtin_prefetch(&histogram->buckets[at], 1);
}

/* The value must not be NaN. */
static inline void profi_histogram_add(profi_histogram *histogram, double value,
                                       profi_budget *budget)
{
    uint64_t key = profi_histogram_key(value);
    uint32_t at = profi_histogram_likely_place(histogram, key);
    if (PROFI_LIKELY(at < histogram->size &&
                     histogram->buckets[at] >> PROFI_BUCKET_COUNT_BITS == key))
        histogram->buckets[at]++;
    else
        profi_histogram_add_key(histogram, key, 1, budget);
}

void profi_histogram_merge(profi_histogram *target, const profi_histogram *source);

/* Nearest-rank percentiles, for rising `percents`, with that many zeros below all its values.
 * False if there are none to give. */
bool profi_histogram_percentiles(const profi_histogram *histogram, uint64_t zeros,
                                 const unsigned *percents, size_t count, double *values);

/* For each of the rising `bounds`, how many values lie in its bucket or a lower one. */
void profi_histogram_count_up_to(const profi_histogram *histogram, const uint64_t *bounds,
                                 size_t count, uint64_t *counts);

void profi_histogram_free(profi_histogram *histogram, profi_budget *budget);

#endif
