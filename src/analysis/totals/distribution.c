#include "analysis/totals/distribution.h"

#include <math.h>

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
        profi_histogram_add(&distribution->histogram, profi_histogram_key(real), budget);
}

void profi_distribution_merge(profi_distribution *target, const profi_distribution *source,
                              prof_counter_type type)
{
    if (!source->count)
        return;
    widen(target, type, source->min, source->max);
    target->count += source->count;
    if (profi_type_is_real(type))
        target->sum.real += source->sum.real;
    else
        target->sum.integer += source->sum.integer;
    profi_histogram_merge(&target->histogram, &source->histogram);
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
    /* What the histogram lacks of reals are NaNs, not zeros. */
    uint64_t total = profi_type_is_real(type) ? 0 : distribution->count;
    if (!profi_histogram_percentiles(&distribution->histogram, total, reported_percents,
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
    return profi_histogram_percentiles(&times->histogram, times->count, &percent, 1, &ns)
               ? within_extremes(times, ns)
               : 0;
}

uint64_t profi_distribution_sum_above(const profi_distribution *times, uint64_t bound_ns,
                                      uint64_t *count)
{
    uint64_t sum_ns = *count = 0;
    profi_bucket bucket;
    for (uint32_t at = 0; (bucket = profi_histogram_next(&times->histogram, &at)).count;) {
        if (bucket.key <= profi_histogram_key((double)bound_ns))
            continue;
        *count += bucket.count;
        sum_ns += bucket.count * within_extremes(times, profi_histogram_middle(bucket.key));
    }
    return sum_ns;
}
