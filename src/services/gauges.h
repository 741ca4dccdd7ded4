/* Reading the gauges that a list of patterns chooses: the user's, NVML's and device memory. */
#ifndef PROFI_GAUGES_H
#define PROFI_GAUGES_H

#include "runtime/run.h"

/* Switches device memory on, if it is chosen. Needs the run's lock. */
prof_status profi_gauges_track_memory(profi_run *run, const char *which);

/* With no lock held. A source that is chosen and fails gives an error; the others are still read.
 * Devices are absent until the program has initialised CUDA. */
prof_status profi_gauges_read(const char *which, bool tracks_memory, prof_sample *sample);

#endif
