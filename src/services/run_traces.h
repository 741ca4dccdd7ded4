/* A run's trace file and flight record, which share one writer. */
#ifndef PROFI_RUN_TRACES_H
#define PROFI_RUN_TRACES_H

#include "runtime/run.h"

/* Starts the trace file and the flight record, if the options ask for them and the run has none.
 * Unless it `insists`, a failure of one starts neither. */
prof_status profi_run_start_traces(profi_run *run, const prof_options *options, bool insists);

/* With the lock, which it releases while it waits for the disk. */
void profi_run_finish_traces(profi_run *run);

#endif
