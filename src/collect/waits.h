/* The calls in which a thread waited for the GPU. */
#pragma once

#include "collect/state.h"
#include "core/open.h"

profi_entry_handler profi_on_sync;

/* Names the wait after the driver's call with this number, and gives it out. `owner` may be NULL.
 */
void profi_waits_add(profi_collector *collector, profi_instance *owner, profi_sync wait,
                     uint32_t call);

/* The name of the driver's call with this number, or NULL if there is no room for it. */
const prof_name *profi_waits_call_name(const profi_collector *collector, uint32_t call);

/* Fills in all but the note, if the thread is in a call that waits for the GPU. */
bool profi_waits_find_open(const profi_collector *collector, const profi_known_thread *thread,
                           profi_open_note *wait);
