/* The calls in which a thread waited for the GPU. */
#pragma once

#include "collect/state.h"

profi_entry_handler profi_on_sync;

/* Names the wait after the driver's call with this number, and gives it out. `owner` may be NULL.
 */
void profi_waits_add(profi_collector *collector, profi_instance *owner, profi_sync wait,
                     uint32_t call);
