#include "collect/last.h"

#define LAST_INSTANCE_COST (sizeof(profi_instance) + 2 * sizeof(profi_map_slot))

void profi_last_put_first(profi_collector *collector, profi_map *last, profi_instance *instance)
{
    profi_budget *budget = &collector->recorder->budget;
    profi_map *shared = &collector->shared_last;
    uint32_t name = instance->region.path->name->id;
    if (last == shared || !profi_budget_charge(budget, PROFI_FOR_DETAILS, LAST_INSTANCE_COST))
        last = shared;
    profi_instance *replaced = profi_map_get(last, name);
    if ((last != shared || replaced ||
         profi_budget_charge(budget, PROFI_FOR_GROWTH, LAST_INSTANCE_COST)) &&
        profi_map_put(last, name, instance)) {
        instance->holders++;
        if (replaced)
            profi_instance_release(&collector->instances, replaced);
    }
}

/* With many names, each step from a name to its path or last instance misses the cache. Taking a
 * step for many names at once lets the misses overlap. */
uint32_t profi_last_prefetch(const profi_known_thread *thread, const profi_entry *entry)
{
    const prof_name *names[PROFI_MOST_LEAVES];
    const profi_entry *first = entry;
    uint32_t count = 0;
    for (; count < PROFI_MOST_LEAVES && entry != thread->published &&
           profi_entry_kind_of(entry) != PROFI_ENTRY_LINK;
         entry++)
        if (profi_entry_kind_of(entry) == PROFI_ENTRY_START)
            __builtin_prefetch(names[count++] = profi_entry_subject(entry));
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(names[i]->first_path);
        __builtin_prefetch(
            (const void *)((uintptr_t)names[i]->first_path + sizeof(profi_path) - 1));
        __builtin_prefetch(&thread->last.slots[profi_map_home(&thread->last, names[i]->id)]);
    }
    /* A leaf overwrites the start of the last instance, and any other region releases it. */
    bool are_leaves = (size_t)(entry - first) <= (size_t)2 * count;
    size_t offset = are_leaves ? 0 : offsetof(profi_instance, holders);
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(
            (const void *)((uintptr_t)profi_map_get(&thread->last, names[i]->id) + offset), 1);
    return count;
}

static bool ended_later(const profi_instance *a, const profi_instance *b)
{
    return a->region.start_ns + a->region.host_ns > b->region.start_ns + b->region.host_ns;
}

void profi_last_end_thread(profi_collector *collector, profi_known_thread *thread)
{
    profi_instance *instance;
    for (uint32_t cursor = 0; (instance = profi_map_next(&thread->last, &cursor));) {
        profi_budget_refund(&collector->recorder->budget, PROFI_FOR_DETAILS, LAST_INSTANCE_COST);
        const profi_instance *kept =
            profi_map_get(&collector->shared_last, instance->region.path->name->id);
        if (!kept || ended_later(instance, kept))
            profi_last_put(collector, &collector->shared_last, instance);
        profi_instance_release(&collector->instances, instance);
    }
    profi_map_free(&thread->last, NULL);
}

profi_instance *profi_last_find(const profi_collector *collector, const prof_name *name,
                                uint32_t thread_id)
{
    profi_instance *newest = profi_map_get(&collector->shared_last, name->id);
    for (size_t i = 0; i < collector->threads.count; i++) {
        const profi_known_thread *thread = profi_known_at(collector, i);
        profi_instance *instance = profi_map_get(&thread->last, name->id);
        if (instance && thread->id == thread_id)
            return instance;
        if (instance && (!newest || ended_later(instance, newest)))
            newest = instance;
    }
    return newest;
}
