#include "collect/leaves.h"

#include "collect/helpers.h"
#include "collect/last.h"

static const profi_path *path_around_leaves(profi_collector *collector, profi_known_thread *thread)
{
    const profi_known_thread *leader =
        thread->innermost ? NULL : profi_helpers_leader(collector, thread);
    return leader ? profi_helpers_path(collector, leader->innermost)
                  : profi_path_or_root(collector, thread->innermost);
}

static size_t take_leaves(profi_collector *collector, profi_known_thread *thread,
                          profi_entry *entry, uint64_t last_ticks, profi_leaf *leaves)
{
    const profi_path *outer = path_around_leaves(collector, thread);
    const profi_entry *published = thread->published;
    const profi_clock clock = collector->clock;
    uint64_t now_ns = thread->now_ns;
    size_t count = 0;
    for (; count < PROFI_MOST_LEAVES && profi_entry_starts_leaf(entry, published) &&
           entry[1].value <= last_ticks;
         entry += 2) {
        const profi_path *path =
            profi_paths_find(&collector->paths, outer, profi_entry_subject(entry));
        if (PROFI_UNLIKELY(!path))
            break;
        uint64_t start_ns = profi_clock_ns(&clock, entry[0].value);
        uint64_t end_ns = profi_clock_ns(&clock, entry[1].value);
        start_ns = PROFI_MAX(start_ns, now_ns);
        now_ns = PROFI_MAX(end_ns, start_ns);
        leaves[count++] = (profi_leaf){path, start_ns, now_ns - start_ns};
        profi_log_consume(entry);
    }
    thread->now_ns = now_ns;
    return count;
}

/* Keeps the leaf in a new instance, which needs no reporting. */
static PROFI_NOINLINE void remember_anew(profi_collector *collector, profi_known_thread *thread,
                                         const profi_leaves *leaves, const profi_leaf *leaf)
{
    profi_instance *instance =
        profi_instance_open(&collector->instances, NULL, leaf->path, leaves->traced);
    if (!instance) {
        profi_collector_lose(collector, PROFI_LOST_NO_ROOM, 1);
        return;
    }
    profi_vector values = instance->region.values;
    instance->region = profi_leaf_region(leaves, leaf);
    instance->region.values = values;
    instance->role = PROFI_ROLE_LEAF;
    instance->leaf_was_traced = leaves->traced;
    instance->awaited = 0;
    instance->holders++;
    profi_last_keep(collector, thread, instance);
    profi_instance_release(&collector->instances, instance);
}

/* A leaf can overwrite the last leaf of its name, because prof_read_last keeps an instance
 * across a pass only while that instance awaits something. */
static void remember_leaves(profi_collector *collector, profi_known_thread *thread,
                            const profi_leaves *leaves)
{
    for (const profi_leaf *leaf = leaves->items; leaf < leaves->items + leaves->count; leaf++) {
        profi_instance *last = profi_map_get(&thread->last, leaf->path->name->id);
        if (PROFI_UNLIKELY(!last || last->role != PROFI_ROLE_LEAF ||
                           last->leaf_was_traced != leaves->traced)) {
            remember_anew(collector, thread, leaves, leaf);
            continue;
        }
        last->region.path = leaf->path;
        last->region.start_ns = leaf->start_ns;
        last->region.host_ns = leaf->host_ns;
    }
}

size_t profi_leaves_read(profi_collector *collector, profi_known_thread *thread, profi_entry *entry,
                         uint64_t last_ticks)
{
    if (thread->untracked || collector->tracks_memory)
        return 0;
    profi_leaf items[PROFI_MOST_LEAVES];
    profi_leaves leaves = {items, take_leaves(collector, thread, entry, last_ticks, items),
                           thread->id, collector->tracing};
    remember_leaves(collector, thread, &leaves);
    profi_sink_give_leaves(&collector->sink, &leaves);
    return leaves.count;
}
