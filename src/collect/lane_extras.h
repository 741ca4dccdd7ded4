/* What only the optional sources put in a thread's log: readings, device memory and the marks of
 * counter collection. */
#ifndef PROFI_LANE_EXTRAS_H
#define PROFI_LANE_EXTRAS_H

#include "collect/collector.h"

void profi_lane_read_value(profi_collector *collector, profi_lane *lane, const profi_entry *entry);
void profi_lane_reading(profi_collector *collector, profi_lane *lane, const profi_entry *entry);
void profi_lane_disturbed(profi_collector *collector, profi_lane *lane, uint64_t ticks);
void profi_lane_memory(profi_collector *collector, profi_lane *lane, const profi_entry *entry);

/* While device memory is tracked: at each region's start, and before it is closed. */
void profi_memory_open(const profi_collector *collector, profi_instance *instance);
void profi_memory_close(profi_collector *collector, profi_instance *instance);

/* To a region around it, or NULL. */
void profi_memory_pass(const profi_instance *from, profi_instance *to);

#endif
