/* The hardware metrics of a chip, and sets of them. None of this needs a GPU or a driver. */
#ifndef PROFI_METRICS_H
#define PROFI_METRICS_H

#include "core/sample.h"
#include "core/status.h"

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

#endif
