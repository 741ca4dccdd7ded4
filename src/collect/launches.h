/* Takes in launches and their returns, and finds the regions that own them. */
#pragma once

#include "collect/state.h"

profi_entry_handler profi_on_launch, profi_on_return;

/* Says that from this time on, launches go unrecorded or are recorded again. */
void profi_launches_note_skipping(profi_collector *collector, bool skipping, uint64_t ns);

/* Stops waiting for the return of the thread's newest launch, which may have been dropped. */
void profi_launches_assume_return(profi_collector *collector, profi_known_thread *thread);

/* One of the launch's operations copied to or from pageable memory. */
void profi_launches_note_pageable_copy(profi_collector *collector, profi_launch *launch);
