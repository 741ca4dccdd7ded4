#include "analysis/histogram.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define FIRST_CAPACITY 4 /* paid for with the entry that holds the histogram */
#define COMMON 256
#define KEYS_IN_OCTAVE 64
#define COUNT_MASK ((UINT64_C(1) << PROFI_BUCKET_COUNT_BITS) - 1)

static uint64_t charged_bytes(uint32_t capacity)
{
    return capacity ? (capacity - FIRST_CAPACITY) * sizeof(uint64_t) : 0;
}

static bool grow(profi_histogram *histogram, profi_budget *budget)
{
    uint32_t capacity = histogram->capacity ? 2 * histogram->capacity : FIRST_CAPACITY;
    uint64_t cost = charged_bytes(capacity) - charged_bytes(histogram->capacity);
    if (budget && !profi_budget_charge(budget, PROFI_FOR_GROWTH, cost))
        return false;
    uint64_t *buckets = reallocarray(histogram->buckets, capacity, sizeof *buckets);
    if (!buckets)
        return false;
    histogram->buckets = buckets;
    histogram->capacity = capacity;
    return true;
}

/* The first bucket whose key is not less. Written so as to compile without branches. */
static uint32_t lower_bound(const profi_histogram *histogram, uint64_t key)
{
    if (!histogram->size)
        return 0;
    uint64_t wanted = key << PROFI_BUCKET_COUNT_BITS;
    uint32_t low = 0;
    for (uint32_t left = histogram->size; left > 1; left -= left / 2)
        low += histogram->buckets[low + left / 2] < wanted ? left / 2 : 0;
    return low + (histogram->buckets[low] < wanted);
}

static uint64_t key_at(const profi_histogram *histogram, uint32_t at)
{
    return histogram->buckets[at] >> PROFI_BUCKET_COUNT_BITS;
}

/* Empty buckets for `count` keys from `key` on. False without room. */
static bool insert(profi_histogram *histogram, uint32_t at, uint64_t key, uint32_t count,
                   profi_budget *budget)
{
    if (!count)
        return true;
    while (histogram->size + count > histogram->capacity)
        if (!grow(histogram, budget))
            return false;
    memmove(&histogram->buckets[at + count], &histogram->buckets[at],
            (histogram->size - at) * sizeof *histogram->buckets);
    for (uint32_t i = 0; i < count; i++)
        histogram->buckets[at + i] = (key + i) << PROFI_BUCKET_COUNT_BITS;
    histogram->size += count;
    return true;
}

/* A clock that moves in steps leaves keys unused, and gaps near a common value cost searches. */
static void fill_gaps_above(profi_histogram *histogram, uint32_t at, profi_budget *budget)
{
    for (uint64_t last = key_at(histogram, at) + KEYS_IN_OCTAVE;
         ++at < histogram->size && key_at(histogram, at) <= last;) {
        uint64_t missing = key_at(histogram, at - 1) + 1;
        if (!insert(histogram, at, missing, (uint32_t)(key_at(histogram, at) - missing), budget))
            return;
    }
}

void profi_histogram_add_key(profi_histogram *histogram, uint64_t key, uint64_t count,
                             profi_budget *budget)
{
    uint32_t at = lower_bound(histogram, key);
    if ((at == histogram->size || key_at(histogram, at) != key) &&
        !insert(histogram, at, key, 1, budget)) {
        histogram->incomplete = true;
        return;
    }
    histogram->buckets[at] += count;
    histogram->offset = at - (uint32_t)key;
    if (count == 1 && (histogram->buckets[at] & COUNT_MASK) % COMMON == 0)
        fill_gaps_above(histogram, at, budget);
}

void profi_histogram_merge(profi_histogram *target, const profi_histogram *source)
{
    target->incomplete |= source->incomplete;
    for (uint32_t i = 0; i < source->size; i++)
        profi_histogram_add_key(target, source->buckets[i] >> PROFI_BUCKET_COUNT_BITS,
                                source->buckets[i] & COUNT_MASK, NULL);
}

static double middle_of(uint64_t bucket)
{
    uint64_t ordered = (bucket & ~COUNT_MASK) | (COUNT_MASK + 1) / 2;
    bool negative = !(ordered >> 63);
    uint64_t bits = negative ? ~ordered : ordered ^ UINT64_C(1) << 63;
    double value;
    memcpy(&value, &bits, sizeof value);
    if (isnan(value))
        return negative ? -HUGE_VAL : HUGE_VAL;
    return fabs(value) < DBL_MIN ? 0 : value;
}

bool profi_histogram_percentiles(const profi_histogram *histogram, uint64_t zeros,
                                 const unsigned *percents, size_t count, double *values)
{
    if ((!histogram->size && !zeros) || histogram->incomplete)
        return false;
    uint64_t total = zeros;
    for (uint32_t i = 0; i < histogram->size; i++)
        total += histogram->buckets[i] & COUNT_MASK;

    uint32_t passed = 0;
    uint64_t seen = zeros;
    for (size_t i = 0; i < count; i++) {
        while (100 * seen < percents[i] * total)
            seen += histogram->buckets[passed++] & COUNT_MASK;
        values[i] = passed ? middle_of(histogram->buckets[passed - 1]) : 0;
    }
    return true;
}

void profi_histogram_count_up_to(const profi_histogram *histogram, const uint64_t *bounds,
                                 size_t count, uint64_t *counts)
{
    uint32_t passed = 0;
    uint64_t seen = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t last_key = profi_histogram_key((double)bounds[i]);
        while (passed < histogram->size && key_at(histogram, passed) <= last_key)
            seen += histogram->buckets[passed++] & COUNT_MASK;
        counts[i] = seen;
    }
}

void profi_histogram_free(profi_histogram *histogram, profi_budget *budget)
{
    if (budget)
        profi_budget_refund(budget, PROFI_FOR_GROWTH, charged_bytes(histogram->capacity));
    free(histogram->buckets);
    *histogram = (profi_histogram){0};
}
