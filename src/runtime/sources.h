/* Switching a run's GPU sources on and off. */
#ifndef PROFI_SOURCES_H
#define PROFI_SOURCES_H

#include "runtime/run.h"

/* Whether regions with a stream get an event pair. */
extern PROFI_HIDDEN atomic_bool profi_events_are_on;

/* For each source that was asked for: whether its libraries loaded, and if not, why. */
typedef struct {
    profi_source_state events, kernels, counters;
    bool nothing_has_run; /* CUDA is only now being initialised */
} profi_loaded_sources;

/* With no lock held: see profi_tracing_load(). */
void profi_sources_load(const prof_options *options, profi_loaded_sources *loaded);

/* Switches on those that were asked for and are off. */
void profi_sources_start(profi_run *run, const prof_options *options,
                         const profi_loaded_sources *loaded);

/* First waits for the GPU work launched so far, if a report, subscriber or file is to get it.
 * Returns whether another thread is still busy recording. */
bool profi_sources_stop(profi_run *run, bool reporting);

#endif
