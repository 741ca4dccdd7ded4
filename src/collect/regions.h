/* A thread's nested regions, and what happens inside them. */
#pragma once

#include "collect/state.h"

profi_entry_handler profi_on_start, profi_on_stop;
profi_entry_handler profi_on_value, profi_on_disturbed, profi_on_paused;

/* The thread has launched or waited during a pause, so the regions that own that are not whole. */
void profi_regions_note_cut(profi_collector *collector, profi_known_thread *thread);

/* Entries are missing here, among them the stops of the regions deeper than `depth`. */
void profi_regions_note_gap(profi_collector *collector, profi_known_thread *thread, uint32_t depth);
