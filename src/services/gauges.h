/* The process's directory of counters, and reading the gauges that a list of patterns chooses: the
 * user's, NVML's and device memory. Unless noted, for any thread and with no lock held. */
#pragma once

#include "cuda/metrics.h"
#include "services/run.h"

/* These do the work of prof_gauge_register() and prof_counter_describe(). */
prof_status profi_directory_add_gauge(const prof_counter_info *info, prof_gauge **gauge);
prof_status profi_directory_describe(size_t index, prof_counter_info *info);

/* Lists a set's metrics. */
void profi_directory_add_metrics(const profi_metric_set *set, const char *category);

/* Switches device memory on, if it is chosen. Needs the run's lock. */
prof_status profi_gauges_track_memory(profi_run *run, const char *which);

/* Adds the user's gauges and device memory to the sample. */
void profi_gauges_read_process(const char *which, bool tracks_memory, prof_sample *sample);

/* Adds NVML's. They are absent until the program has initialised CUDA. */
prof_status profi_gauges_read_devices(const char *which, prof_sample *sample);

/* Does the work of prof_read_gauges(). */
prof_status profi_gauges_read_now(profi_run *run, const char *which, const prof_sample *since,
                                  prof_sample **now);
