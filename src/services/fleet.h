/* The option `prometheus`: a thread that keeps a run's totals in a file. Only that thread touches
 * the disk, and nobody waits for it long. */
#ifndef PROFI_FLEET_H
#define PROFI_FLEET_H

#include "export/digest.h"
#include "runtime/run.h"

typedef struct profi_fleet profi_fleet;

/* Claims the file, and writes nothing yet. Does nothing if the run is writing one already.
 * With `insists`, a file that cannot be claimed is an error, but is tried again at each write.
 * Without the run's lock, and for one thread at a time, as is profi_fleet_end(). */
prof_status profi_fleet_open(profi_run *run, const prof_options *options, bool insists);

/* Writes the file a last time, if it was started. */
void profi_fleet_end(profi_run *run);

/* Takes the run's lock, and adds to the digest for a moment. Returns whether it has all. */
bool profi_fleet_take_turn(profi_run *run, profi_digest *digest);

/* The rest take NULL. */

/* Writes the file now, and then periodically. */
void profi_fleet_start(profi_fleet *fleet);

void profi_fleet_state(profi_fleet *fleet, profi_source_state *state);

/* In a forked child. */
void profi_fleet_disown(profi_fleet *fleet);
void profi_fleet_release(profi_fleet *fleet);

#endif
