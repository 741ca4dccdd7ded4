/* Figures of a series of times, and how far a difference between two of them can be trusted. */
#pragma once

#include "core/containers.h"

#define PROFI_BATCH_GROUPS 32
#define PROFI_USUAL_RISK 0.005 /* on each side of a 99% confidence interval */

/* One run's figure. Its variance is NaN if the run has a single time. */
typedef struct {
    double value, variance, freedom;
} profi_estimate;

/* Neighbouring times are seldom independent, since clocks and caches drift, so the error of their
 * mean is judged from the means of long groups of them: the method of batch means. All zero is an
 * empty series. */
typedef struct {
    uint64_t count;
    uint64_t total;
    unsigned doublings;  /* a group holds 2^doublings times */
    profi_vector groups; /* uint64_t: the sum of each; most series of a large trace have few */
} profi_batch_means;

/* False without memory. */
bool profi_batch_means_add(profi_batch_means *series, uint64_t ns);

/* The series must not be empty. */
profi_estimate profi_batch_means_estimate(const profi_batch_means *series);

/* A bounded number of times from all through a series, in their order. All zero is empty. */
typedef struct {
    uint64_t count;
    unsigned doublings; /* one time is kept of every 2^doublings */
    profi_vector kept;  /* uint64_t */
} profi_thinned_times;

/* False without memory. */
bool profi_thinned_times_add(profi_thinned_times *times, uint64_t ns);

/* There must be at least one time. `share` is 0.5 for the median. */
profi_estimate profi_thinned_times_quantile(const profi_thinned_times *times, double share);

/* One figure in each of several runs. All zero is no runs. */
typedef struct {
    uint32_t runs;
    double mean, squares;     /* of the runs' figures, and of their distances from that mean */
    double variance, freedom; /* sums over the runs */
} profi_estimates;

void profi_estimates_add(profi_estimates *estimates, profi_estimate run);

/* The uncertainty of a difference. An `error` is a standard error, and NaN if it is unknown. */
typedef struct {
    struct {
        double error, freedom;
    } within, between; /* runs */
    double bias;       /* how much of the difference has another explanation */
} profi_noise;

/* Each side must have a run. */
profi_noise profi_noise_between(const profi_estimates *a, const profi_estimates *b);

/* How far chance moves the difference one way, with a probability of `risk`. NaN if unknown. */
double profi_noise_margin(const profi_noise *noise, double risk);
