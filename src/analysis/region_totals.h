/* The totals of a set of instances, and the counters that describe them. All zero is none. */
#ifndef PROFI_REGION_TOTALS_H
#define PROFI_REGION_TOTALS_H

#include "analysis/distribution.h"
#include "core/records.h"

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
} profi_region_totals;

/* Returns how many values found no room. */
uint64_t profi_region_totals_add_values(profi_region_totals *totals, const profi_region *region,
                                        profi_budget *budget);

/* The target is not charged to any budget. False without memory. */
bool profi_region_totals_merge(profi_region_totals *target, const profi_region_totals *source,
                               bool with_time_and_work);

void profi_region_totals_free(profi_region_totals *totals, profi_budget *budget);

void profi_region_totals_describe(const profi_region_totals *totals, prof_sample *sample);

/* Only `gpu_ns.total` and the counts of what was launched. */
void profi_work_describe(const profi_work *work, prof_sample *sample);

/* A sample of one instance, whose path is not used. Until it is `resolved`, its GPU work is left
 * out. */
prof_sample *profi_region_sample(const profi_region *region, const prof_name *name, bool resolved,
                                 uint64_t lost);

/* Whether a user counter of this name would be mistaken for one of the library's. */
bool profi_counter_name_is_reserved(const char *name);

#endif
