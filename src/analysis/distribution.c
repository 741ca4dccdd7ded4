#include "analysis/distribution.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#define FIRST_CAPACITY 4 /* paid for with the row that holds the histogram */
#define COMMON 256       /* a bucket with this many values makes searches near it worth avoiding */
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

static void note_lost_value(profi_histogram *histogram, profi_budget *budget)
{
    if (!histogram->incomplete && budget && budget->losses)
        atomic_fetch_add(budget->losses, 1);
    histogram->loss_is_uncounted |= !histogram->incomplete && !budget;
    histogram->incomplete = true;
}

void profi_histogram_add_key(profi_histogram *histogram, uint64_t key, uint64_t count,
                             profi_budget *budget)
{
    uint32_t at = lower_bound(histogram, key);
    if ((at == histogram->size || key_at(histogram, at) != key) &&
        !insert(histogram, at, key, 1, budget)) {
        note_lost_value(histogram, budget);
        return;
    }
    histogram->buckets[at] += count;
    histogram->offset = at - (uint32_t)key;
    if (count == 1 && (histogram->buckets[at] & COUNT_MASK) % COMMON == 0)
        fill_gaps_above(histogram, at, budget);
}

static void merge_histograms(profi_histogram *target, const profi_histogram *source)
{
    target->incomplete |= source->incomplete;
    target->loss_is_uncounted |= source->loss_is_uncounted;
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

/* Nearest-rank percentiles, for rising `percents`, with `zeros` more values below all the others.
 * False if there are none to give. */
static bool find_percentiles(const profi_histogram *histogram, uint64_t zeros,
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

enum {
    TOTAL,
    COUNT,
    MIN,
    MAX,
    MEAN,
    FIRST_PERCENTILE
};

static const unsigned reported_percents[] = {50, 90, 99};

static bool is_less(prof_counter_type type, profi_value a, profi_value b)
{
    if (profi_type_is_real(type))
        return a.d < b.d;
    return type == PROF_COUNTER_INT ? a.i < b.i : a.u < b.u;
}

/* A NaN is an extreme only until a number comes. */
static void widen(profi_distribution *target, prof_counter_type type, profi_value min,
                  profi_value max)
{
    bool unset = !target->count || (profi_type_is_real(type) && isnan(target->min.d));
    if (unset || is_less(type, min, target->min))
        target->min = min;
    if (unset || is_less(type, target->max, max))
        target->max = max;
}

void profi_distribution_add(profi_distribution *distribution, prof_counter_type type,
                            profi_value value, profi_budget *budget)
{
    widen(distribution, type, value, value);
    distribution->count++;
    if (profi_type_is_real(type))
        distribution->sum.real += value.d;
    else
        distribution->sum.integer += type == PROF_COUNTER_INT ? value.i : (profi_wide)value.u;
    double real = profi_value_as_double(type, value);
    if (!isnan(real))
        profi_histogram_add(&distribution->histogram, real, budget);
}

void profi_distribution_merge(profi_distribution *target, const profi_distribution *source,
                              prof_counter_type type)
{
    if (!source->count)
        return;
    widen(target, type, source->min, source->max);
    target->count += source->count;
    target->zeros += source->zeros;
    if (profi_type_is_real(type))
        target->sum.real += source->sum.real;
    else
        target->sum.integer += source->sum.integer;
    merge_histograms(&target->histogram, &source->histogram);
}

/* Integers are truncated, which makes those with a bucket of their own exact. */
static profi_value percentile(const profi_distribution *distribution, prof_counter_type type,
                              double middle)
{
    if (middle <= profi_value_as_double(type, distribution->min))
        return distribution->min;
    if (middle >= profi_value_as_double(type, distribution->max))
        return distribution->max;
    if (profi_type_is_real(type))
        return (profi_value){.d = middle};
    return type == PROF_COUNTER_INT ? (profi_value){.i = (int64_t)middle}
                                    : (profi_value){.u = (uint64_t)middle};
}

/* Fills all but the total and the mean, and returns how many statistics there are. */
static size_t fill_statistics(const profi_distribution *distribution, prof_counter_type type,
                              profi_value values[PROFI_STATISTICS], prof_sample *sample)
{
    if (distribution->histogram.loss_is_uncounted)
        profi_sample_spoil(sample);
    values[COUNT].u = distribution->count;
    if (!distribution->count)
        return MIN;
    values[MIN] = distribution->min;
    values[MAX] = distribution->max;
    double middles[PROFI_COUNT(reported_percents)];
    if (!find_percentiles(&distribution->histogram, distribution->zeros, reported_percents,
                          PROFI_COUNT(reported_percents), middles))
        return FIRST_PERCENTILE;
    for (size_t i = 0; i < PROFI_COUNT(reported_percents); i++)
        values[FIRST_PERCENTILE + i] = percentile(distribution, type, middles[i]);
    return PROFI_STATISTICS;
}

void profi_distribution_describe_ns(const profi_distribution *times, uint64_t total,
                                    const char *const names[PROFI_STATISTICS], prof_sample *sample)
{
    profi_value values[PROFI_STATISTICS] = {[TOTAL].u = total};
    if (times->count)
        values[MEAN].u = (uint64_t)((times->sum.integer + times->count / 2) / times->count);
    size_t count = fill_statistics(times, PROF_COUNTER_UNSIGNED_INT, values, sample);
    for (size_t i = 0; i < count; i++)
        profi_sample_add_uint(sample, names[i], values[i].u);
}

void profi_distribution_describe(const profi_distribution *distribution, prof_counter_type type,
                                 const char *name, prof_sample *sample)
{
    bool real = profi_type_is_real(type);
    profi_wide sum = distribution->sum.integer;
    bool fits = !real && (type == PROF_COUNTER_INT ? sum == (int64_t)sum : sum == (uint64_t)sum);
    double real_sum = real ? distribution->sum.real : (double)sum;

    profi_value values[PROFI_STATISTICS] = {[MEAN].d = real_sum / (double)distribution->count};
    values[TOTAL] = fits ? (profi_value){.u = (uint64_t)sum} : (profi_value){.d = real_sum};
    const prof_counter_type special_types[PROFI_STATISTICS] = {
        [TOTAL] = fits ? type : PROF_COUNTER_DOUBLE,
        [COUNT] = PROF_COUNTER_UNSIGNED_INT,
        [MEAN] = real ? type : PROF_COUNTER_DOUBLE,
    };
    size_t count = fill_statistics(distribution, type, values, sample);
    for (size_t i = 0; i < count; i++)
        profi_sample_add_named(sample, name, PROFI_STATISTIC_NAMES("")[i],
                               special_types[i] ? special_types[i] : type, values[i]);
}

static uint64_t within_extremes(const profi_distribution *times, double ns)
{
    return PROFI_MAX((uint64_t)fmin(ns, (double)times->max.u), times->min.u);
}

uint64_t profi_distribution_percentile_ns(const profi_distribution *times, unsigned percent)
{
    double ns;
    return find_percentiles(&times->histogram, times->zeros, &percent, 1, &ns)
               ? within_extremes(times, ns)
               : 0;
}

uint64_t profi_distribution_sum_above(const profi_distribution *times, uint64_t bound_ns,
                                      uint64_t *count)
{
    const profi_histogram *histogram = &times->histogram;
    uint64_t sum_ns = *count = 0;
    for (uint32_t at = lower_bound(histogram, profi_histogram_key((double)bound_ns) + 1);
         at < histogram->size; at++) {
        uint64_t bucket = histogram->buckets[at];
        *count += bucket & COUNT_MASK;
        sum_ns += (bucket & COUNT_MASK) * within_extremes(times, middle_of(bucket));
    }
    return sum_ns;
}
