/* The device memory of regions, while it is tracked. */
#pragma once

#include "collect/state.h"

profi_entry_handler profi_on_memory;

void profi_memory_open(const profi_collector *collector, profi_instance *instance);

/* `to` may be NULL. */
void profi_memory_pass(const profi_instance *from, profi_instance *to);

/* Gives the instance its counters, and passes its figures on to its parent. */
void profi_memory_close(profi_collector *collector, profi_instance *instance);
