#pragma once

#include "services/run.h"

/* A reference to the current run, which is started if there is none. If that meets a bad variable,
 * it gives both the run and the error. */
prof_status profi_run_acquire(profi_run **run);

/* A reference to the current run, or NULL. */
profi_run *profi_run_acquire_existing(void);

/* Acquires the run, locks it and collects. Only after PROF_OK is there anything to leave. */
prof_status profi_run_enter(profi_run **run);
void profi_run_leave(profi_run *run);
