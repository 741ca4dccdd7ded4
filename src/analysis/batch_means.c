#include "analysis/batch_means.h"

#include <math.h>

void profi_batch_means_add(profi_batch_means *series, uint64_t ns)
{
    if (series->count >> series->doublings == PROFI_BATCHES) {
        uint64_t *batches = series->batch_ns;
        for (size_t i = 0; i < PROFI_BATCHES; i++)
            batches[i] = i < PROFI_BATCHES / 2 ? batches[2 * i] + batches[2 * i + 1] : 0;
        series->doublings++;
    }
    series->batch_ns[series->count++ >> series->doublings] += ns;
    series->total_ns += ns;
}

static uint64_t full_batches(const profi_batch_means *series)
{
    return series->count >> series->doublings;
}

static double variance_of_mean(const profi_batch_means *series)
{
    double batches = (double)full_batches(series), sum = 0, squares = 0;
    for (size_t i = 0; i < full_batches(series); i++)
        sum += (double)series->batch_ns[i];
    for (size_t i = 0; i < full_batches(series); i++)
        squares += pow((double)series->batch_ns[i] - sum / batches, 2);
    return squares / (batches - 1) / ldexp((double)series->count, (int)series->doublings);
}

/* Student's t at 0.995. The degrees of freedom are rounded down, and to 30 at most. */
static double critical_t(double freedom)
{
    static const double table[] = {63.657, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355,
                                   3.250,  3.169, 3.106, 3.055, 3.012, 2.977, 2.947, 2.921,
                                   2.898,  2.878, 2.861, 2.845, 2.831, 2.819, 2.807, 2.797,
                                   2.787,  2.779, 2.771, 2.763, 2.756, 2.750};
    /* Rounding must not take a whole number down to the next. */
    size_t whole = (size_t)(freedom + 1e-9);
    return table[PROFI_MIN(whole, PROFI_COUNT(table)) - 1];
}

double profi_batch_means_noise(const profi_batch_means *a, const profi_batch_means *b)
{
    if (a->count < 2 || b->count < 2)
        return (double)NAN;
    double of_a = variance_of_mean(a), of_b = variance_of_mean(b), both = of_a + of_b;
    if (both == 0)
        return 0;
    double freedom =
        both * both /
        (of_a * of_a / (double)(full_batches(a) - 1) + of_b * of_b / (double)(full_batches(b) - 1));
    return critical_t(freedom) * sqrt(both);
}
