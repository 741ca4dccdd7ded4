/* Joining operations to their launches, and deciding when a launch has given all its records. */
#ifndef PROFI_JOIN_H
#define PROFI_JOIN_H

#include "collect/collector.h"
#include "cuda/batches.h"

void profi_join_launch(profi_collector *collector, profi_lane *lane, const profi_entry *entry);
void profi_join_return(profi_collector *collector, profi_lane *lane, const profi_entry *entry);

/* From this time on, launches are not recorded, or are again. */
void profi_join_note_skipping(profi_collector *collector, bool skipping, uint64_t ns);

/* The return of the lane's newest launch, if it has not been seen, never will be. */
void profi_join_assume_return(profi_collector *collector, profi_lane *lane);

/* The launches of its operations must have been read. */
void profi_join_batch(profi_collector *collector, profi_batch *batch);

/* Settles the launches whose buffers have all been joined, or with `give_up` all launches. */
void profi_join_settle(profi_collector *collector, bool give_up);

#endif
