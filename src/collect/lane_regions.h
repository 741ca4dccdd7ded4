/* What a thread's starts and stops mean. */
#ifndef PROFI_LANE_REGIONS_H
#define PROFI_LANE_REGIONS_H

#include "collect/collector.h"

void profi_lane_start(profi_collector *collector, profi_lane *lane, prof_name *name,
                      uint64_t ticks);
void profi_lane_stop(profi_collector *collector, profi_lane *lane, profi_pair *pair,
                     uint64_t ticks);

/* A stop that came before that of a region inside it. */
void profi_lane_past_stop(profi_collector *collector, profi_lane *lane, uint64_t ticks);

/* A range is a region outside the nesting, which any thread may end. */
void profi_lane_range_start(profi_collector *collector, profi_lane *lane, prof_name *name,
                            uint64_t ticks);
void profi_lane_range_end(profi_collector *collector, uint64_t id, uint64_t ticks);

void profi_lane_sync(profi_collector *collector, profi_lane *lane, uint64_t start_ticks,
                     uint64_t end_ticks);

/* Entries are missing here, among them the stops of the regions deeper than `depth`. */
void profi_lane_gap(profi_collector *collector, profi_lane *lane, uint32_t depth);

/* Keeps what an ended thread closed last, where that is the newest of its name. */
void profi_lane_bequeath(profi_collector *collector, profi_lane *lane);

#endif
