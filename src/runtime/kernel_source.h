/* Kernel tracing as a source of a run. Both calls need the run's lock. */
#ifndef PROFI_KERNEL_SOURCE_H
#define PROFI_KERNEL_SOURCE_H

#include "runtime/run.h"

/* `loaded` says whether CUPTI was, and if not, why. The caller starts the poller. */
void profi_kernel_source_start(profi_run *run, const profi_source_state *loaded,
                               bool nothing_has_run);

/* Stops the poller, takes in the last records, and lets go of CUPTI. */
void profi_kernel_source_stop(profi_run *run);

#endif
