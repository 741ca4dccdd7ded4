/* Reads the threads' logs, in order of time where that matters, and gives each entry to its
 * handler. */
#pragma once

#include "collect/state.h"

/* Reads every entry made up to `ticks`. */
void profi_logs_read(profi_collector *collector, uint64_t ticks);

/* Forgets the threads that have ended and await nothing. */
void profi_logs_retire_threads(profi_collector *collector);

/* Forgets all threads, and hands their logs back to the recorder. */
void profi_logs_destroy(profi_collector *collector);
