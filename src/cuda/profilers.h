/* Collecting hardware counters on a GPU. One collector of either kind may own a device's counters.
 * Each object is for one thread at a time, and needs profi_metrics_load(). */
#ifndef PROFI_PROFILERS_H
#define PROFI_PROFILERS_H

#include "cuda/device.h"
#include "cuda/metrics.h"

/* The driver must be initialised. Fails if the device has no counters that can be read. */
prof_status profi_chip_of(uint32_t device, char chip[PROFI_CHIP_BYTES]);

/* One measurement, which may take several passes. All zero is a new one. */
typedef struct {
    profi_vector image;
    size_t pass;
} profi_gathering;

typedef struct profi_range_profiler profi_range_profiler;

/* With `replays`, a pass holds one kernel, which CUPTI runs again as often as the set needs. */
prof_status profi_ranges_open(profi_context context, const profi_metric_set *set, bool replays,
                              profi_range_profiler **profiler);
void profi_ranges_close(profi_range_profiler *profiler);

prof_status profi_ranges_begin_pass(profi_range_profiler *profiler, profi_gathering *gathering);

/* Waits for the GPU. After the last pass, gives the set's values and starts the gathering afresh;
 * before that, PROF_PENDING. PROF_ERR_NOT_FOUND if there was no kernel to replay. */
prof_status profi_ranges_end_pass(profi_range_profiler *profiler, profi_gathering *gathering,
                                  double *values);

typedef struct profi_pm_sampler profi_pm_sampler;

prof_status profi_pm_open(uint32_t device, const profi_metric_set *set, uint64_t period_ns,
                          profi_pm_sampler **sampler);
void profi_pm_close(profi_pm_sampler *sampler);

/* Visits the samples since the last call, each with its end on the wall clock. */
prof_status profi_pm_drain(profi_pm_sampler *sampler,
                           void (*visit)(void *context, uint64_t wall_ns, const double *values),
                           void *context, bool *overflowed);

#endif
