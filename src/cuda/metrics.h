/* Hardware metrics: their presets, sets of them, and collecting them on a GPU. */
#pragma once

#include "core/sample.h"
#include "cuda/device.h"

/* ---- Presets ---- */

#define PROFI_OF_ELAPSED ".avg.pct_of_peak_sustained_elapsed"
#define PROFI_OF_ACTIVE ".avg.pct_of_peak_sustained_active"

typedef struct {
    const char *name;
    const char *metrics; /* separated by spaces; those that a chip lacks are left out */
} profi_preset;

/* The last one has a NULL name. */
extern const profi_preset profi_presets[];

/* PM sampling allows only one pass, so the last metrics of this preset are left out until it fits.
 */
#define PROFI_SAMPLING_PRESET "sampling"

/* ---- The metrics of a chip, and sets of them. These need no GPU or driver. ---- */

#define PROFI_CHIP_BYTES 32

typedef struct {
    char name[192];
    char unit[64];
    const char *description; /* valid as long as the set, or until the visit returns */
    prof_counter_type type;
} profi_metric;

typedef struct {
    profi_vector metrics; /* profi_metric */
    size_t passes;
    profi_vector config; /* bytes, for CUPTI */
    struct CUpti_Profiler_Host_Object *host;
} profi_metric_set;

/* Loads CUPTI's profiling functions, which the functions below need. The caller must hold no lock.
 */
prof_status profi_metrics_load(void);

/* `wanted` has metrics and presets, separated by commas or spaces. With `sampled`, the set is for
 * PM sampling, and otherwise for the range profiler. Free the set whether or not this fails. */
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

/* Converts to the metric's type. Returns false if the hardware gave no value, as for a ratio whose
 * divisor is 0. */
static inline bool profi_metric_value(const profi_metric *metric, double real, profi_value *value)
{
    bool is_real = profi_type_is_real(metric->type);
    if (!(real > (is_real ? -0x1p1023 : -1) && real < (is_real ? 0x1p1023 : 0x1p64)))
        return false;
    *value = is_real ? (profi_value){.d = real} : (profi_value){.u = (uint64_t)(real + 0.5)};
    return true;
}

/* Visits the metrics whose names match, in order of name. With `suffixes` it visits a metric once
 * for each suffix that it has, and otherwise only with its usual suffix. */
prof_status profi_metrics_list(const char *chip, const char *pattern, bool suffixes,
                               void (*visit)(const profi_metric *));

/* ---- Collecting on a GPU ----
 *
 * Only one range profiler or PM sampler at a time can own a device's counters. Only one thread at a
 * time may use each of them. */

/* The driver must be initialised. Fails if the device has no counters that can be read. */
prof_status profi_chip_of(uint32_t device, char chip[PROFI_CHIP_BYTES]);

/* One measurement, which may take several passes. Zero it before the first. */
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

/* Waits for the GPU. Returns PROF_PENDING if more passes are needed. After the last pass, it gives
 * the set's values and starts the gathering afresh. Returns PROF_ERR_NOT_FOUND if there was no
 * kernel to replay. */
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
