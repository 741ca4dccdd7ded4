#include "analysis/diff/estimate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MOST_TIMES_KEPT 4096
#define MOST_FREEDOM 30
/* Runs that differ by no more than this many standard errors show no variation of their own. */
#define ALIKE_ERRORS 2

bool profi_batch_means_add(profi_batch_means *series, uint64_t ns)
{
    if (series->count >> series->doublings == PROFI_BATCH_GROUPS) {
        uint64_t *groups = series->groups.items;
        for (size_t i = 0; i < PROFI_BATCH_GROUPS; i++)
            groups[i] = i < PROFI_BATCH_GROUPS / 2 ? groups[2 * i] + groups[2 * i + 1] : 0;
        series->doublings++;
    }
    size_t index = series->count >> series->doublings;
    if (PROFI_UNLIKELY(index == series->groups.count) &&
        !profi_vector_extend(&series->groups, sizeof ns, index + 1))
        return false;
    ((uint64_t *)series->groups.items)[index] += ns;
    series->count++;
    series->total += ns;
    return true;
}

profi_estimate profi_batch_means_estimate(const profi_batch_means *series)
{
    const uint64_t *sums = series->groups.items;
    uint64_t full = series->count >> series->doublings;
    double groups = (double)full, count = (double)series->count, sum = 0, squares = 0;
    for (size_t i = 0; i < full; i++)
        sum += (double)sums[i];
    for (size_t i = 0; i < full; i++)
        squares += pow((double)sums[i] - sum / groups, 2);
    return (profi_estimate){
        (double)series->total / count,
        full < 2 ? (double)NAN : squares / (groups - 1) / ldexp(count, (int)series->doublings),
        groups - 1};
}

/* A fixed stride would keep the same phase of a pattern that repeats. */
static uint64_t scramble(uint64_t number)
{
    number = (number + 1) * PROFI_GOLDEN_RATIO;
    return (number ^ number >> 32) * PROFI_GOLDEN_RATIO >> 24;
}

bool profi_thinned_times_add(profi_thinned_times *times, uint64_t ns)
{
    if (PROFI_UNLIKELY(times->count >> times->doublings == MOST_TIMES_KEPT)) {
        uint64_t *kept = times->kept.items;
        times->kept.count /= 2;
        for (size_t i = 0; i < times->kept.count; i++)
            kept[i] = kept[2 * i + scramble(i + times->count) % 2];
        times->doublings++;
    }
    uint64_t index = times->count++, stride = UINT64_C(1) << times->doublings;
    if ((index ^ scramble(index >> times->doublings)) & (stride - 1))
        return true;
    uint64_t *added = profi_vector_push(&times->kept, sizeof ns);
    if (added)
        *added = ns;
    return added != NULL;
}

static int by_value(const void *a, const void *b)
{
    return PROFI_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static uint64_t at_share(const uint64_t *sorted, size_t count, double share)
{
    return sorted[(size_t)fmin(fmax(ceil(share * (double)count - 1e-9), 1), (double)count) - 1];
}

/* Woodruff's method: the error of the share of times that lie below the quantile, carried over to
 * the times themselves. */
profi_estimate profi_thinned_times_quantile(const profi_thinned_times *times, double share)
{
    const uint64_t *kept = times->kept.items;
    size_t count = times->kept.count;
    uint64_t sorted[MOST_TIMES_KEPT];
    memcpy(sorted, kept, count * sizeof *kept);
    qsort(sorted, count, sizeof *sorted, by_value);
    uint64_t quantile = at_share(sorted, count, share);
    uint64_t groups[PROFI_BATCH_GROUPS] = {0};
    profi_batch_means above = {.groups = {groups, PROFI_BATCH_GROUPS, PROFI_BATCH_GROUPS}};
    for (size_t i = 0; i < count; i++)
        profi_batch_means_add(&above, kept[i] > quantile);
    profi_estimate shares = profi_batch_means_estimate(&above);
    double reach = 2 * sqrt(fmax(shares.variance, share * (1 - share) / (double)count));
    double width =
        (double)(at_share(sorted, count, share + reach) - at_share(sorted, count, share - reach));
    /* Near an end of the times, the interval has only one half. */
    double errors = share + reach > 1 || share < reach ? 2 : 4;
    return (profi_estimate){(double)quantile, count < 2 ? (double)NAN : pow(width / errors, 2),
                            shares.freedom};
}

void profi_estimates_add(profi_estimates *estimates, profi_estimate run)
{
    double distance = run.value - estimates->mean;
    estimates->mean += distance / ++estimates->runs;
    estimates->squares += distance * (run.value - estimates->mean);
    estimates->variance += run.variance;
    estimates->freedom += run.freedom;
}

profi_noise profi_noise_between(const profi_estimates *a, const profi_estimates *b)
{
    double runs_a = a->runs, runs_b = b->runs;
    double of_a = a->variance / (runs_a * runs_a), of_b = b->variance / (runs_b * runs_b);
    double both = of_a + of_b;
    profi_noise noise = {{sqrt(both), MOST_FREEDOM}, {(double)NAN, runs_a + runs_b - 2}, 0};
    if (both > 0) /* as in Welch's test */
        noise.within.freedom = both * both / (of_a * of_a / a->freedom + of_b * of_b / b->freedom);
    if (noise.between.freedom == 0)
        return noise;
    noise.between.error =
        sqrt((a->squares + b->squares) / noise.between.freedom * (1 / runs_a + 1 / runs_b));
    if (noise.between.error <= ALIKE_ERRORS * noise.within.error)
        noise.between.freedom = fmax(noise.between.freedom, noise.within.freedom);
    return noise;
}

/* The probability that Student's t lies within sqrt(freedom) * tan(angle) of 0. */
static double student_within(double angle, unsigned freedom)
{
    double cosine = cos(angle), sum = 0, term = freedom % 2 ? cosine : 1;
    for (unsigned power = freedom % 2; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    return freedom % 2 ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

/* The degrees of freedom are rounded down, though not a whole number by a rounding error. */
static double margin_of(double error, double freedom, double risk)
{
    if (!(error > 0))
        return error;
    unsigned whole = (unsigned)fmax(fmin(freedom + 1e-9, MOST_FREEDOM), 1);
    double low = 0, high = M_PI_2;
    for (int round = 0; round < 32; round++) {
        double middle = (low + high) / 2;
        *(student_within(middle, whole) < 1 - 2 * risk ? &low : &high) = middle;
    }
    return error * sqrt(whole) * tan(low);
}

double profi_noise_margin(const profi_noise *noise, double risk)
{
    return fmax(margin_of(noise->within.error, noise->within.freedom, risk) + noise->bias,
                margin_of(noise->between.error, noise->between.freedom, risk));
}
