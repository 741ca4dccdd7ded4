/* The instance of each name that closed last, for prof_read_last. */
#pragma once

#include "collect/state.h"

/* For a name that is not in `last` yet. If the budget has no room for the thread's own entry, the
 * instance goes in the table that all threads share. */
void profi_last_put_first(profi_collector *collector, profi_map *last, profi_instance *instance);

static inline void profi_last_put(profi_collector *collector, profi_map *last,
                                  profi_instance *instance)
{
    profi_map_slot *slot =
        last->count ? profi_map_probe(last, instance->region.path->name->id) : NULL;
    if (PROFI_UNLIKELY(!slot || !slot->value)) {
        profi_last_put_first(collector, last, instance);
        return;
    }
    profi_instance_release(&collector->instances, slot->value);
    slot->value = instance;
    instance->holders++;
}

static inline void profi_last_keep(profi_collector *collector, profi_known_thread *thread,
                                   profi_instance *instance)
{
    profi_last_put(collector, thread->log ? &thread->last : &collector->shared_last, instance);
}

/* Brings what the starts from `entry` on will need into the cache. Returns how many it looked at.
 */
uint32_t profi_last_prefetch(const profi_known_thread *thread, const profi_entry *entry);

/* The thread has ended. Its last instance of a name is kept if no thread has a newer one. */
void profi_last_end_thread(profi_collector *collector, profi_known_thread *thread);

/* As profi_collector_last(). */
profi_instance *profi_last_find(const profi_collector *collector, const prof_name *name,
                                uint32_t thread_id);
