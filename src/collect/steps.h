/* The steps that every sort of region takes. */
#pragma once

#include "collect/helpers.h"
#include "collect/memory.h"

const profi_path *profi_step_catch_all_path(profi_collector *collector,
                                            const profi_instance *parent, prof_name *name);

/* NULL if there is no room for it. */
static inline const profi_path *profi_step_path(profi_collector *collector,
                                                const profi_instance *parent, prof_name *name)
{
    const profi_path *path =
        profi_paths_child(&collector->paths, profi_path_or_root(collector, parent), name);
    return PROFI_LIKELY(path) ? path : profi_step_catch_all_path(collector, parent, name);
}

static inline void profi_step_stamp(profi_collector *collector, profi_known_thread *thread,
                                    profi_instance *instance, uint64_t ticks)
{
    instance->region.start_ns = profi_known_time(collector, thread, ticks);
    instance->region.thread = thread->id;
    if (PROFI_UNLIKELY(collector->tracks_memory))
        profi_memory_open(collector, instance);
    collector->instances.boundaries++;
}

/* Opens the thread's new innermost region. Without a path or memory, the loss is counted and the
 * result is NULL, but the region still pairs with its stop. */
static inline profi_instance *profi_step_push(profi_collector *collector,
                                              profi_known_thread *thread, const profi_path *path,
                                              uint64_t ticks, bool unlisted)
{
    profi_instance *instance = thread->untracked || !path
                                   ? NULL
                                   : profi_instance_open(&collector->instances, thread->innermost,
                                                         path, collector->tracing);
    thread->depth++;
    if (PROFI_UNLIKELY(!instance)) {
        profi_collector_lose(collector, PROFI_LOST_NO_ROOM, 1);
        thread->untracked++;
        return NULL;
    }
    instance->unlisted = unlisted;
    profi_step_stamp(collector, thread, instance, ticks);
    if (!thread->innermost && !thread->leader)
        profi_helpers_lead(collector, thread);
    return thread->innermost = instance;
}

/* Closes an instance that is in no thread's nesting any more. Takes the pair, if there is one. */
void profi_step_finish(profi_collector *collector, profi_known_thread *thread,
                       profi_instance *instance, profi_pair *pair, uint64_t end_ns);
