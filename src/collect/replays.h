/* One launch of a graph makes one instance of each region that was captured into it. */
#ifndef PROFI_REPLAYS_H
#define PROFI_REPLAYS_H

#include "collect/collector.h"

/* Gives the launch PROFI_LAUNCH_REPLAYS, if that executable graph has regions. */
void profi_replay_begin(profi_collector *collector, profi_launch *launch, uint64_t executable);

/* Returns the place in the tree to which the operation belongs. */
const profi_path *profi_replay_add(profi_collector *collector, const profi_launch *launch,
                                   const profi_operation *operation);

/* When the launch is settled. `whole` says whether all its records have been seen. */
void profi_replay_end(profi_collector *collector, profi_lane *lane, profi_launch *launch,
                      bool whole);

void profi_replays_destroy(profi_collector *collector);

#endif
