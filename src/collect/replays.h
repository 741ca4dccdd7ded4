/* One launch of a graph makes one instance of each region that was captured into it. A replay is
 * known by the slot of its launch. */
#pragma once

#include "collect/state.h"

/* Returns whether a replay has begun: it has if the executable graph holds regions, stacks or
 * copies. */
bool profi_replay_begin(profi_collector *collector, uint32_t slot, uint64_t executable,
                        const profi_path *path, uint64_t start_ns, uint32_t thread_id);

/* Call this for each operation of a batch before any is added. It finds the second nodes of copies
 * and sets, and clears the bytes that they repeat. */
void profi_replay_foresee(profi_collector *collector, uint32_t slot, profi_operation *operation);

/* Returns the path to which the operation belongs. If its capture had a stack, sets `stack`. */
const profi_path *profi_replay_add(profi_collector *collector, uint32_t slot,
                                   const profi_operation *operation, const profi_stack **stack);

/* For a launch that is settled. `launched` is false if the call failed or was itself captured, and
 * `whole` says whether all its records have been seen. */
void profi_replay_end(profi_collector *collector, profi_known_thread *thread, uint32_t slot,
                      bool launched, bool whole);

/* Whether any replay that began up to this time has yet to end. */
bool profi_replays_pending(const profi_collector *collector, uint64_t ns);

void profi_replays_destroy(profi_collector *collector);
