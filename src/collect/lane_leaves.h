/* A run of leaves in a thread's log. Only a loop of these can outrun the collector, so they take no
 * instance, and each step is done for many at once, which lets their cache misses overlap. */
#ifndef PROFI_LANE_LEAVES_H
#define PROFI_LANE_LEAVES_H

#include "collect/collector.h"

/* For the start of a region: whether its stop comes next, with no event pair. */
static inline bool profi_entry_starts_leaf(const profi_entry *start, const profi_entry *published)
{
    return start + 1 != published && start[1].head == PROFI_ENTRY_STOP;
}

/* Reads some of the leaves that begin at `entry` and end by `last_ticks`. Returns how many. */
size_t profi_lane_read_leaves(profi_collector *collector, profi_lane *lane, profi_entry *entry,
                              uint64_t last_ticks);

#endif
