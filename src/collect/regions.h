/* What the entries about regions, ranges and spans mean.
 *
 * Ranges and spans lie outside a thread's nesting. A range owns what the thread that started it
 * launches. A span owns what threads do while they are in it: each such visit is an unlisted region
 * of the visiting thread, which has the span's name and passes its work on to the span. */
#pragma once

#include "collect/state.h"

profi_entry_handler profi_on_start, profi_on_stop, profi_on_past_stop;
profi_entry_handler profi_on_value, profi_on_sync, profi_on_disturbed, profi_on_memory;
profi_entry_handler profi_on_range_start, profi_on_range_end;
profi_entry_handler profi_on_span_begin, profi_on_span_enter, profi_on_span_missed,
    profi_on_span_end;

/* Whether a leaf begins at this entry: a start whose stop comes next, with no event pair. */
static inline bool profi_entry_starts_leaf(const profi_entry *entry, const profi_entry *published)
{
    return entry != published && profi_entry_kind_of(entry) == PROFI_ENTRY_START &&
           entry + 1 != published && entry[1].head == PROFI_ENTRY_STOP;
}

/* Reads some of the leaves that begin at `entry` and end by `last_ticks`, and returns how many.
 * Only a loop of leaves can outrun the collector, so they are read in bulk and take no instance. */
size_t profi_regions_read_leaves(profi_collector *collector, profi_known_thread *thread,
                                 profi_entry *entry, uint64_t last_ticks);

/* Closes an instance that is in no thread's nesting any more. Takes the pair, if there is one. */
void profi_regions_finish(profi_collector *collector, profi_known_thread *thread,
                          profi_instance *instance, profi_pair *pair, uint64_t end_ns);

/* Entries are missing here, among them the stops of the regions deeper than `depth`. */
void profi_regions_note_gap(profi_collector *collector, profi_known_thread *thread, uint32_t depth);

/* The thread has ended. Each instance that it closed last is kept, if it is the newest of its name.
 */
void profi_regions_end_thread(profi_collector *collector, profi_known_thread *thread);

/* As profi_collector_last(). */
profi_instance *profi_regions_last(const profi_collector *collector, const prof_name *name,
                                   uint32_t thread_id);
