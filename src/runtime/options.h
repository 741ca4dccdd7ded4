#ifndef PROFI_OPTIONS_H
#define PROFI_OPTIONS_H

#include "core/base.h"

/* Fills every field: from `given` (which may be NULL), else the environment, else the default;
 * wait_ms is then literal. A bad value fails, and leaves that field at its default.
 * The strings point into `given` or the environment. */
prof_status profi_options_resolve(const prof_options *given, prof_options *resolved);

/* A number and its unit, such as "1.5 ms", or else seconds. */
bool profi_options_parse_time(const char *text, bool needs_unit, uint64_t *ns);

/* Holds the wall clock's nanoseconds from which delay_ms counts, if not from the run's start. */
#define PROFI_EPOCH_VARIABLE "GPUPROF_EPOCH_NS"

#endif
