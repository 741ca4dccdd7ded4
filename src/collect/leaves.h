/* Leaves: regions with nothing inside them. */
#pragma once

#include "collect/state.h"

/* Whether a leaf begins at this entry: a start whose stop comes next, with no event pair. */
static inline bool profi_entry_starts_leaf(const profi_entry *entry, const profi_entry *published)
{
    return entry != published && profi_entry_kind_of(entry) == PROFI_ENTRY_START &&
           entry + 1 != published && entry[1].head == PROFI_ENTRY_STOP;
}

/* Reads some of the leaves that begin at `entry` and end by `last_ticks`, and returns how many.
 * Only a loop of leaves can outrun the collector, so they are read in bulk and take no instance. */
size_t profi_leaves_read(profi_collector *collector, profi_known_thread *thread, profi_entry *entry,
                         uint64_t last_ticks);
