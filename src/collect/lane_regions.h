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

void profi_lane_sync(profi_collector *collector, profi_lane *lane, uint64_t start_ticks,
                     uint64_t end_ticks);

/* Entries are missing here, among them the stops of the regions deeper than `depth`. */
void profi_lane_gap(profi_collector *collector, profi_lane *lane, uint32_t depth);

/* Keeps what an ended thread closed last, where that is the newest of its name. */
void profi_lane_bequeath(profi_collector *collector, profi_lane *lane);

/* The steps of a start and a stop, for the other kinds of region. */

/* NULL without room. */
const profi_path *profi_lane_path_for(profi_collector *collector, const profi_instance *parent,
                                      prof_name *name);
void profi_lane_stamp(profi_collector *collector, profi_lane *lane, profi_instance *instance,
                      uint64_t ticks);

/* Opens the thread's new innermost region. Without a path or memory it only pairs with its stop:
 * that gives NULL, and is a counted loss. */
profi_instance *profi_lane_push(profi_collector *collector, profi_lane *lane,
                                const profi_path *path, uint64_t ticks, bool unlisted);
void profi_lane_finish(profi_collector *collector, profi_lane *lane, profi_instance *instance,
                       profi_pair *pair, uint64_t end_ns);

/* Keeps it as the last of its name. */
void profi_lane_remember(profi_collector *collector, profi_lane *lane, profi_instance *instance);

#endif
