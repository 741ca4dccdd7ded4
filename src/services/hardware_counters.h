/* Hardware counters on regions and kernels. The hardware does one measurement at a time: whichever
 * asks first has it, and what starts meanwhile, nested or on another thread, goes without. */
#pragma once

#include "cuda/metrics.h"
#include "record/log.h"

/* With no lock held. */
prof_status profi_counters_load(void);

/* Whether the option `metrics` is in force. */
bool profi_counters_are_on(void);

/* `name` is NULL if the region has not been opened yet. */
prof_status profi_counters_passes_left(const prof_name *name, const char *region, uint32_t *passes);

/* Fails only once, when the counters turn out to be unavailable. */
prof_status profi_counters_begin_region(const prof_name *name, prof_stream stream, bool *measured);

/* One of these follows a region that was measured. The first adds the values to it. */
void profi_counters_end_region(profi_log *log);
void profi_counters_abandon(void);

/* Marks this thread's innermost region as slowed by a pass. */
void profi_counters_mark_disturbed(void);

/* While set, this thread's regions and kernels are not measured. */
extern PROFI_HIDDEN PROFI_THREAD_LOCAL bool profi_counters_suspended;

/* Adds each of the set's metrics that has a value, under its name with a prefix. */
void profi_counters_add_values(prof_sample *sample, const char *prefix, const profi_metric_set *set,
                               const double *values);

/* Calls `restore` and `launch` for each pass, with no lock held, and adds the metrics' values to
 * the sample. */
prof_status profi_counters_gather(const char *metrics, prof_status (*restore)(void *),
                                  prof_status (*launch)(void *), void *context,
                                  prof_sample *sample);
