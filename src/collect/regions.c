#include "collect/regions.h"

#include "collect/spans.h"
#include "collect/steps.h"

/* Returns whether the entry is dealt with. */
static PROFI_NOINLINE bool start_helping(profi_collector *collector, profi_known_thread *thread,
                                         profi_known_thread *leader, const profi_entry *entry)
{
    const profi_path *path =
        profi_helpers_begin(collector, thread, leader, profi_entry_subject(entry));
    if (!path)
        return false;
    thread->leader = leader;
    thread->needs_no_order = false;
    if (profi_step_push(collector, thread, path, entry->value, false))
        leader->helpers++;
    else
        thread->leader = NULL;
    return true;
}

void profi_on_start(profi_collector *collector, profi_known_thread *thread,
                    const profi_entry *entry)
{
    profi_known_thread *leader = thread->depth ? NULL : profi_helpers_leader(collector, thread);
    if (PROFI_UNLIKELY(leader) && start_helping(collector, thread, leader, entry))
        return;
    profi_instance *parent = thread->innermost;
    const profi_path *outer = profi_path_or_root(collector, parent);
    const profi_path *path = profi_step_path(collector, parent, profi_entry_subject(entry));
    if (profi_step_push(collector, thread, path ? path : outer, entry->value, !path) &&
        PROFI_UNLIKELY(!path))
        profi_collector_lose(collector, PROFI_LOST_NO_ROOM, 1);
}

/* Returns NULL if nothing is left to close: for a span, or a region that was not tracked. */
static profi_instance *pop(profi_collector *collector, profi_known_thread *thread)
{
    thread->depth--;
    if (PROFI_UNLIKELY(thread->untracked)) {
        thread->untracked--;
        return NULL;
    }
    profi_instance *instance = thread->innermost;
    thread->innermost = instance->parent;
    if (!instance->parent)
        profi_helpers_leave(collector, thread, instance);
    collector->instances.boundaries++;
    if (PROFI_LIKELY(instance->role != PROFI_ROLE_VISIT))
        return instance;
    profi_spans_leave(collector, thread, instance);
    return NULL;
}

void profi_on_stop(profi_collector *collector, profi_known_thread *thread, const profi_entry *entry)
{
    profi_pair *pair = profi_entry_subject(entry);
    /* A region that became a span keeps its events. The span ends with the next entry. */
    if (pair && !thread->untracked && thread->innermost->role == PROFI_ROLE_VISIT) {
        thread->innermost->span->pair = pair;
        pair = NULL;
    }
    profi_instance *instance = pop(collector, thread);
    if (PROFI_LIKELY(instance))
        profi_step_finish(collector, thread, instance, pair,
                          profi_known_time(collector, thread, entry->value));
    else if (pair)
        profi_pair_release(pair);
}

void profi_on_value(profi_collector *collector, profi_known_thread *thread,
                    const profi_entry *entry)
{
    profi_instance *open = thread->innermost;
    if (!thread->untracked)
        profi_instance_add_value(&collector->instances,
                                 open->role == PROFI_ROLE_VISIT ? open->span : open,
                                 profi_entry_subject(entry), (profi_value){.u = entry->value});
}

void profi_on_disturbed(profi_collector *collector, profi_known_thread *thread,
                        const profi_entry *entry)
{
    profi_instance *owner = profi_known_owner(thread);
    if (owner)
        owner->region.work.disturbed++;
    PROFI_EMIT(&collector->sink, other_work, profi_path_or_root(collector, owner),
               profi_known_time(collector, thread, entry->value), &(profi_work){.disturbed = 1});
}

static void cut_other_threads_work(profi_known_thread *thread)
{
    if (thread->innermost)
        thread->innermost->region.other_work_whole = false;
    for (size_t at = 0; at < thread->ranges.count; at++)
        ((profi_instance *)profi_vector_pointer(&thread->ranges, at))->region.other_work_whole =
            false;
}

void profi_regions_note_cut(profi_collector *collector, profi_known_thread *thread)
{
    if (thread->cut_at == collector->instances.boundaries + 1)
        return;
    thread->cut_at = collector->instances.boundaries + 1;
    if (thread->innermost)
        thread->innermost->region.own_work_whole = false;
    for (size_t at = 0; at < thread->ranges.count; at++)
        ((profi_instance *)profi_vector_pointer(&thread->ranges, at))->region.own_work_whole =
            false;
    for (size_t i = 0; !profi_known_owner(thread) && i < collector->threads.count; i++)
        cut_other_threads_work(profi_known_at(collector, i));
}

void profi_on_paused(profi_collector *collector, profi_known_thread *thread,
                     const profi_entry *entry)
{
    profi_instance *open = thread->untracked ? NULL : thread->innermost;
    if (open && profi_entry_number(entry))
        profi_instance_note_gap(open->role == PROFI_ROLE_VISIT ? open->span : open);
    else if (!profi_entry_number(entry) && profi_known_owner(thread))
        profi_regions_note_cut(collector, thread);
}

void profi_regions_note_gap(profi_collector *collector, profi_known_thread *thread, uint32_t depth)
{
    while (thread->depth > depth) {
        profi_instance *instance = pop(collector, thread);
        if (instance)
            profi_instance_abandon(&collector->instances, instance);
    }
    /* Launches and values may be among what is missing. */
    for (profi_instance *open = thread->innermost; open; open = open->parent)
        profi_instance_note_gap(open);
}
