/* What a thread's starts and stops mean. */
#ifndef PROFI_LANE_REGIONS_H
#define PROFI_LANE_REGIONS_H

#include "collect/collector.h"

void profi_lane_start(profi_collector *collector, profi_lane *lane, prof_name *name,
                      uint64_t ticks);
void profi_lane_stop(profi_collector *collector, profi_lane *lane, profi_pair *pair,
                     uint64_t ticks);

/* Entries are missing here, among them the stops of the regions deeper than `depth`. */
void profi_lane_gap(profi_collector *collector, profi_lane *lane, uint32_t depth);

/* Keeps what an ended thread closed last, where that is the newest of its name. */
void profi_lane_bequeath(profi_collector *collector, profi_lane *lane);

#endif
