/* Regions outside a thread's nesting: NVTX's ranges, and the API's spans.
 *
 * A range owns what the thread that started it launches. A span owns what threads do in it: each
 * such visit is an unlisted region of the thread, with the span's name, that passes its work on. */
#ifndef PROFI_LANE_SPANS_H
#define PROFI_LANE_SPANS_H

#include "collect/collector.h"

void profi_lane_range_start(profi_collector *collector, profi_lane *lane, prof_name *name,
                            uint64_t ticks);
void profi_lane_range_end(profi_collector *collector, uint64_t id, uint64_t ticks);

void profi_lane_span_begin(profi_collector *collector, profi_lane *lane, prof_name *name,
                           uint64_t ticks);
void profi_lane_span_enter(profi_collector *collector, profi_lane *lane, uint64_t id,
                           uint64_t ticks);
void profi_lane_span_end(profi_collector *collector, profi_lane *lane, uint64_t id, uint64_t ticks);

/* A thread was refused entry. */
void profi_lane_span_missed(profi_collector *collector, uint64_t id);

/* Closes a visit that has been taken off the lane. */
void profi_lane_span_leave(profi_collector *collector, profi_lane *lane, profi_instance *visit);

#endif
