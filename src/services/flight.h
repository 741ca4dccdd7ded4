/* The flight recorder: when to save the blocks that the trace writer keeps. All but the first need
 * the run's lock, and do nothing if it has no flight recorder. */
#ifndef PROFI_FLIGHT_H
#define PROFI_FLIGHT_H

#include "runtime/run.h"

typedef struct profi_flight profi_flight;

/* Checks all that the options can get wrong, and changes nothing of the run, which may be keeping
 * a record already. */
prof_status profi_flight_prepare(const profi_run *run, const prof_options *options,
                                 profi_flight **prepared);
void profi_flight_destroy(profi_flight *flight);

/* Takes `prepared` over; a record that is being kept only gains its triggers. Needs a writer. */
void profi_flight_start(profi_run *run, profi_flight *prepared);

/* After each pass of the collector. Never waits. */
void profi_flight_step(profi_run *run);

/* Whether a save is due or under way; a number that grows as long as it is not stalled. */
bool profi_flight_is_saving(const profi_run *run);
uint64_t profi_flight_progress(const profi_run *run);

/* Sets the fields that start the same recorder in a forked child. They point into the run. */
void profi_flight_options(const profi_run *run, prof_options *options);

/* Fills the source only if there is trouble, unless `always`. */
void profi_flight_state(const profi_run *run, bool always, profi_source_state *source);
void profi_flight_add_counters(const profi_run *run, prof_sample *health);
uint64_t profi_flight_bytes(const profi_run *run);

#endif
