/* Joins operations to their launches, and settles a launch when it has given all its records. */
#pragma once

#include "collect/state.h"
#include "cuda/batches.h"

/* The launches of the batch's operations must have been read. */
void profi_launches_join(profi_collector *collector, profi_batch *batch);

/* Settles the launches whose batches have all been joined, or with `give_up` all launches. */
void profi_launches_settle(profi_collector *collector, bool give_up);
