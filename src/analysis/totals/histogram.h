/* A histogram of doubles, with 64 buckets to each power of two: the middle of a bucket is within
 * 0.8% of any value in it. */
#pragma once

#include "core/names.h"

#define PROFI_BUCKET_COUNT_BITS 46
#define PROFI_KEYS_IN_OCTAVE 64

/* A bucket's count is the sum of two parts. The sorted list holds any key and any count. The window
 * has a byte for each key of a few neighbouring octaves, so that a common value takes no search and
 * little cache. A byte that overflows moves to the list. All zero is an empty histogram. */
typedef struct {
    uint16_t first_octave;
    uint16_t window_size;
    uint32_t size : 24;             /* of the list */
    uint32_t capacity_bits : 6;     /* of the list; 0 while `few` holds it */
    uint32_t incomplete : 1;        /* a value found no room, so no percentile is known */
    uint32_t loss_is_uncounted : 1; /* no budget could count that, so describing it must fail */
    /* An item of the list has a key in its high bits, and a count in the rest. */
    union {
        uint64_t few[2];
        struct {
            uint64_t *list;
            uint8_t *window;
        };
    };
} profi_histogram;

/* The sign, the exponent and six bits of the fraction, arranged to sort as the values do. */
static inline uint32_t profi_histogram_key(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (uint32_t)((bits >> 63 ? ~bits : bits | UINT64_C(1) << 63) >> PROFI_BUCKET_COUNT_BITS);
}

/* The same for a time, which needs no test of its sign. */
static inline uint32_t profi_histogram_key_of_ns(uint64_t ns)
{
    return profi_histogram_key(__builtin_fabs((double)(int64_t)ns));
}

double profi_histogram_middle(uint32_t key);

/* It is `window_size` or more for a key outside the window. */
static inline uint32_t profi_histogram_window_index(const profi_histogram *histogram, uint32_t key)
{
    return key - histogram->first_octave * (uint32_t)PROFI_KEYS_IN_OCTAVE;
}

static inline void profi_histogram_prefetch(const profi_histogram *histogram, uint32_t key)
{
    uint32_t at = profi_histogram_window_index(histogram, key);
    if (at < histogram->window_size)
        __builtin_prefetch(&histogram->window[at], 1);
}

/* Growth beyond the first few buckets is charged to `budget`, unless that is NULL. */
void profi_histogram_add_many(profi_histogram *histogram, uint32_t key, uint64_t count,
                              profi_budget *budget);

static inline void profi_histogram_add(profi_histogram *histogram, uint32_t key,
                                       profi_budget *budget)
{
    uint32_t at = profi_histogram_window_index(histogram, key);
    if (PROFI_LIKELY(at < histogram->window_size && histogram->window[at] != UINT8_MAX))
        histogram->window[at]++;
    else
        profi_histogram_add_many(histogram, key, 1, budget);
}

/* The target is not charged to any budget. */
void profi_histogram_merge(profi_histogram *target, const profi_histogram *source);

typedef struct {
    uint32_t key;
    uint64_t count;
} profi_bucket;

/* Walks the counts in no order, and may give one key twice. Start with *cursor at 0, and stop at a
 * count of 0. */
profi_bucket profi_histogram_next(const profi_histogram *histogram, uint32_t *cursor);

/* These two take `total` values in all. Those that the histogram lacks count as zeros, below all
 * the others. */

/* Nearest-rank percentiles, for rising `percents`. False if there are none to give. */
bool profi_histogram_percentiles(const profi_histogram *histogram, uint64_t total,
                                 const unsigned *percents, size_t count, double *values);

/* For each of the rising `bounds`, how many values lie in its bucket or a lower one. */
void profi_histogram_count_up_to(const profi_histogram *histogram, uint64_t total,
                                 const uint64_t *bounds, size_t count, uint64_t *counts);

void profi_histogram_free(profi_histogram *histogram, profi_budget *budget);
