/* The totals of a set of instances, and the counters that describe them. All zero is none. */
#ifndef PROFI_REGION_TOTALS_H
#define PROFI_REGION_TOTALS_H

#include "analysis/derived.h"
#include "analysis/distribution.h"

typedef enum {
    PROFI_HOST_TIME,
    PROFI_EVENT_TIME,
    PROFI_GPU_TIME,
    PROFI_SPAN_TIME,
    PROFI_OTHER_THREADS_TIME,
    PROFI_TIMES
} profi_time;

typedef struct {
    uint64_t calls;
    profi_map user_counters; /* by name id */
    profi_distribution times[PROFI_TIMES];
    profi_work work;
    struct profi_timed_amounts *amounts; /* once `flops` or `bytes` has been recorded */
} profi_region_totals;

/* Returns how many values found no room. */
uint64_t profi_counters_add(profi_map *counters, const profi_user_value *values, size_t count,
                            profi_budget *budget);

/* Adds a resolved instance's `flops` and `bytes`, if it has a GPU or event time. */
void profi_region_totals_add_rates(profi_region_totals *totals, const profi_region *region);

/* For a table of counters alone, as `user_counters` is. */
void profi_counters_describe(const profi_map *counters, prof_sample *sample);
void profi_counters_free(profi_map *counters, profi_budget *budget);

/* The target is not charged to any budget. False without memory. */
bool profi_region_totals_merge(profi_region_totals *target, const profi_region_totals *source,
                               bool with_time_and_work);

void profi_region_totals_free(profi_region_totals *totals, profi_budget *budget);

/* Gives the devices' properties. */
typedef struct {
    profi_device_identity (*identify)(const void *context, uint32_t device);
    const void *context;
} profi_device_source;

void profi_region_totals_describe(const profi_region_totals *totals, profi_device_source devices,
                                  prof_sample *sample);

/* Only `gpu_ns.total` and the counts of what was launched. */
void profi_work_describe(const profi_work *work, prof_sample *sample);

/* A sample of one instance, whose path is not used. Until it is `resolved`, its GPU work is left
 * out. */
prof_sample *profi_region_sample(const profi_region *region, const prof_name *name, bool resolved,
                                 uint64_t lost);

prof_sample *profi_tick_sample(const profi_reading *reading, uint64_t lost);

#endif
