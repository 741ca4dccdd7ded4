/* Helper threads: which region of another thread a thread is working for.
 *
 * A thread that is in a region leads, unless it helps. A thread in no region helps if exactly one
 * other thread leads, and what it does goes on a path beneath that thread's innermost region, its
 * host. Two threads whose outermost regions cross, or have the same name, are independent: neither
 * helps again. */
#pragma once

#include "collect/state.h"

/* The only thread that leads, if `thread` can help it, or NULL. `thread` must be in no region. */
static inline profi_known_thread *profi_helpers_leader(const profi_collector *collector,
                                                       profi_known_thread *thread)
{
    if (PROFI_LIKELY(!collector->leaders) || thread->independent || thread->ranges.count)
        return NULL;
    thread->needs_no_order |= collector->leaders > 1;
    return collector->leaders == 1 && collector->in_order
               ? (profi_known_thread *)collector->leader_addresses
               : NULL;
}

/* The path of the host's helpers, or the root if there is no room for it. */
const profi_path *profi_helpers_path(profi_collector *collector, const profi_instance *host);

/* The path for the outermost region that `thread` is about to open, if it helps, or NULL. */
const profi_path *profi_helpers_begin(profi_collector *collector, profi_known_thread *thread,
                                      profi_known_thread *leader, prof_name *name);

static inline void profi_helpers_lead(profi_collector *collector, profi_known_thread *thread)
{
    collector->leaders++;
    collector->leader_addresses ^= (uintptr_t)thread;
}

void profi_helpers_end_help(profi_collector *collector, profi_known_thread *thread,
                            profi_instance *outermost);
void profi_helpers_dismiss(profi_collector *collector, profi_known_thread *leader,
                           const profi_instance *outermost);

/* The thread has just left its outermost region, which is not closed yet. */
static inline void profi_helpers_leave(profi_collector *collector, profi_known_thread *thread,
                                       profi_instance *outermost)
{
    if (PROFI_UNLIKELY(thread->leader)) {
        profi_helpers_end_help(collector, thread, outermost);
        return;
    }
    collector->leaders--;
    collector->leader_addresses ^= (uintptr_t)thread;
    if (PROFI_UNLIKELY(thread->helpers))
        profi_helpers_dismiss(collector, thread, outermost);
}
