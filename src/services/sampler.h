/* The thread that makes a run's periodic samples. It writes them to its own log. */
#ifndef PROFI_SAMPLER_H
#define PROFI_SAMPLER_H

#include "runtime/run.h"

typedef struct profi_sampler profi_sampler;

/* Creates the run's sampler if need be. NULL chooses nothing. Needs the run's lock. */
prof_status profi_sampler_choose(profi_run *run, const char *which, uint64_t period_ns);

/* These take NULL. Stopping is final, and must not hold the run's lock. */
void profi_sampler_state(profi_sampler *sampler, profi_source_state *state);
void profi_sampler_stop(profi_sampler *sampler);
void profi_sampler_destroy(profi_sampler *sampler);

#endif
