#ifndef PROFI_REPORTING_H
#define PROFI_REPORTING_H

#include "runtime/run.h"

/* Needs the run's lock. */
prof_sample *profi_run_health(profi_run *run);

/* Takes the lock, but writes without it, so that a slow stream holds nothing up. */
prof_status profi_run_report(profi_run *run, prof_report_format format, FILE *out);

#endif
