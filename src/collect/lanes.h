/* Reading the thread logs, in order of time. */
#ifndef PROFI_LANES_H
#define PROFI_LANES_H

#include "collect/collector.h"

/* Reads every entry made up to `ticks`. */
void profi_lanes_read(profi_collector *collector, uint64_t ticks);

/* Forgets threads that have ended and await nothing. */
void profi_lanes_retire(profi_collector *collector);
void profi_lanes_destroy(profi_collector *collector);

#endif
