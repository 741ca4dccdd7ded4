/* What the services offer to the public calls and to each other. "Locked" means that the caller
 * holds the run's lock; the rest are called without it. */
#pragma once

#include "export/prometheus.h"
#include "services/run.h"
#include "trace/writer.h"

/* gpu.c */

/* Whether regions with a stream get an event pair. */
extern PROFI_HIDDEN atomic_bool profi_events_are_on;

/* Locked. To switch on, `loaded` says whether CUPTI was, and if not, why. */
prof_status profi_gpu_switch_kernels(profi_run *run, prof_switch state,
                                     const profi_source_state *loaded);

/* `run` is NULL if there is none. */
prof_status profi_gpu_detach(profi_run *run);

/* sampler.c */

/* Locked. The second undoes one call of the first, or all of them if `which` is NULL. */
prof_status profi_sampler_choose(profi_run *run, const char *which, uint64_t period_ns);
prof_status profi_sampler_drop(profi_run *run, const char *which, uint64_t period_ns);

/* fleet.c */

/* Adds to the digest for a moment, under the run's lock. Returns whether the digest is whole. */
bool profi_fleet_take_turn(profi_run *run, profi_digest *digest);

/* flight.c */

prof_status profi_flight_save_now(profi_run *run, const char *path);

/* trace_file.c */

/* Locked. The writer of the trace file and the flight record, or NULL. It lasts as long as the run.
 */
profi_trace_writer *profi_run_writer(const profi_run *run);

/* subscribers.c */

/* It has one of the two functions. */
typedef struct {
    prof_subscriber of_samples;
    prof_operations_subscriber of_operations;
    void *context;
} profi_subscriber;

/* Locked. */
prof_status profi_subscribers_add(profi_run *run, profi_subscriber who);

/* Waits for a call of it that is in progress. `run` is NULL if there is none. */
prof_status profi_subscribers_remove(profi_run *run, profi_subscriber who);

bool profi_thread_is_subscriber(void);
