/* Hardware counters on regions and kernels. The hardware does one measurement at a time: whichever
 * asks first has it, and what starts meanwhile, nested or on another thread, goes without. */
#ifndef PROFI_HARDWARE_COUNTERS_H
#define PROFI_HARDWARE_COUNTERS_H

#include "core/run_state.h"
#include "record/log.h"

/* With no lock held. */
prof_status profi_counters_load(void);

/* At the start of a run, for the options of a prof_init, at its end, and in a forked child. */
void profi_counters_reset(void);
void profi_counters_start(const prof_options *options, const profi_source_state *loaded,
                          bool tracing);
void profi_counters_stop(void);
void profi_counters_after_fork(void);

void profi_counters_state(profi_source_state *state);

/* Fails only once, when the counters turn out to be unavailable. */
prof_status profi_counters_begin_region(const prof_name *name, prof_stream stream, bool *measured);

/* One of these follows a region that was measured. The first adds the values to it. */
void profi_counters_end_region(profi_log *log);
void profi_counters_abandon(void);

/* Marks this thread's innermost region as slowed by a pass. */
void profi_counters_mark_disturbed(void);

/* While set, this thread's regions and kernels are not measured. */
extern PROFI_HIDDEN PROFI_THREAD_LOCAL bool profi_counters_suspended;

/* Calls `prepare` and `launch` for each pass, and adds the metrics' values to the sample. */
prof_status profi_counters_gather(const char *metrics, prof_status (*prepare)(void *),
                                  prof_status (*launch)(void *), void *context,
                                  prof_sample *sample);

#endif
