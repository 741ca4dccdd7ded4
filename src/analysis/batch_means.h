/* The mean of a series of times, and how far it can be trusted. Neighbouring times are seldom
 * independent, since clocks and caches drift, so the error is judged from the means of long batches
 * of them. All zero is an empty series. */
#ifndef PROFI_BATCH_MEANS_H
#define PROFI_BATCH_MEANS_H

#include "core/base.h"

#define PROFI_BATCHES 32

typedef struct {
    uint64_t count;
    uint64_t total_ns;
    unsigned doublings; /* a batch holds 2^doublings times */
    uint64_t batch_ns[PROFI_BATCHES];
} profi_batch_means;

void profi_batch_means_add(profi_batch_means *series, uint64_t ns);

/* The series must not be empty. */
static inline double profi_batch_means_mean(const profi_batch_means *series)
{
    return (double)series->total_ns / (double)series->count;
}

/* Half the width of Welch's 99% confidence interval for the difference of the two means, in ns.
 * NaN unless each series has at least two times. */
double profi_batch_means_noise(const profi_batch_means *a, const profi_batch_means *b);

#endif
