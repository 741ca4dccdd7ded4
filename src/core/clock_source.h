/* Where recorded times come from. Tests link their own source in place of this one. */
#ifndef PROFI_CLOCK_SOURCE_H
#define PROFI_CLOCK_SOURCE_H

#include "core/base.h"

uint64_t profi_monotonic_ns(void);

/* The wall clock, on which CUPTI reports, less the monotonic one. Changes only in steps. */
int64_t profi_wall_offset_ns(void);

bool profi_tsc_is_invariant(void);

#endif
