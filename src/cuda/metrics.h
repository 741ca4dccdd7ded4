#ifndef PROFI_METRICS_H
#define PROFI_METRICS_H

#include "core/base.h"
#include "core/sample.h"
#include "cuda/device.h"

#define PROFI_OF_ELAPSED ".avg.pct_of_peak_sustained_elapsed"
#define PROFI_OF_ACTIVE ".avg.pct_of_peak_sustained_active"

typedef struct {
    const char *name;
    const char *metrics; /* apart by spaces; those that a chip lacks are left out */
} profi_preset;

/* To a NULL name. */
extern const profi_preset profi_presets[];

/* For PM sampling, which allows one pass: what does not fit is left out, from the end. */
#define PROFI_SAMPLING_PRESET "sampling"

/* The hardware metrics of a chip, and sets of them. None of this needs a GPU or a driver. */

#define PROFI_CHIP_BYTES 32

typedef struct {
    char name[192];
    char unit[64];
    const char *description; /* lives as long as the set, or during the visit */
    prof_counter_type type;
} profi_metric;

typedef struct {
    profi_vector metrics; /* profi_metric */
    size_t passes;
    profi_vector config; /* bytes, for CUPTI */
    struct CUpti_Profiler_Host_Object *host;
} profi_metric_set;

/* Loads CUPTI's profiling functions, with no lock held. The rest needs this to have succeeded. */
prof_status profi_metrics_load(void);

/* `wanted` has metrics and presets, apart by commas or spaces. With `sampled`, the set is for PM
 * sampling, and else for ranges. Free it whether or not this fails. */
prof_status profi_metric_set_create(const char *chip, const char *wanted, bool sampled,
                                    profi_metric_set *set);
void profi_metric_set_free(profi_metric_set *set);

static inline const profi_metric *profi_metric_at(const profi_metric_set *set, size_t index)
{
    return (const profi_metric *)set->metrics.items + index;
}

/* Gives a value for each metric, from one range or sample of a counter data image. */
prof_status profi_metric_set_evaluate(const profi_metric_set *set, const profi_vector *image,
                                      size_t index, double *values);

/* False if the hardware gave no value, as it does for a ratio over nothing. */
static inline bool profi_metric_value(const profi_metric *metric, double real, profi_value *value)
{
    bool is_real = profi_type_is_real(metric->type);
    if (!(real > (is_real ? -0x1p1023 : -1) && real < (is_real ? 0x1p1023 : 0x1p64)))
        return false;
    *value = is_real ? (profi_value){.d = real} : (profi_value){.u = (uint64_t)(real + 0.5)};
    return true;
}

/* Visits the metrics whose names match, by name; with `suffixes`, each one's every full name, and
 * else only its usual one. */
prof_status profi_metrics_list(const char *chip, const char *pattern, bool suffixes,
                               void (*visit)(const profi_metric *));

/* Collecting hardware counters on a GPU. One collector of either kind may own a device's counters.
 * Each object is for one thread at a time, and needs profi_metrics_load(). */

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
