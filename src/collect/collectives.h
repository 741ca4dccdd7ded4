/* Joins each of NCCL's calls to the kernel that its range launched. */
#pragma once

#include "collect/state.h"

profi_entry_handler profi_on_collective;

/* Gives out the calls whose ranges have been resolved. */
void profi_collectives_give_out(profi_collector *collector);
