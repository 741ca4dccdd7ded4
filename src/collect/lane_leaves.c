#include "collect/lane_leaves.h"

#include "collect/lane_regions.h"

static bool is_leaf(const profi_entry *entry, const profi_entry *published)
{
    return entry != published && profi_entry_kind_of(entry) == PROFI_ENTRY_START &&
           profi_entry_starts_leaf(entry, published);
}

/* With many names, each step from one to its path or last instance misses the cache. Taking a step
 * for all the leaves at once lets the misses overlap. */
static void prefetch_names(const profi_lane *lane, const profi_entry *entry)
{
    const prof_name *names[PROFI_MOST_LEAVES];
    size_t count = 0;
    for (; count < PROFI_MOST_LEAVES && is_leaf(entry, lane->published); entry += 2)
        __builtin_prefetch(names[count++] = profi_entry_subject(entry));
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(names[i]->first_path);
        __builtin_prefetch(
            (const void *)((uintptr_t)names[i]->first_path + sizeof(profi_path) - 1));
        __builtin_prefetch(&lane->last.slots[profi_map_home(&lane->last, names[i]->id)]);
    }
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(profi_map_get(&lane->last, names[i]->id), 1);
}

static size_t take_leaves(profi_collector *collector, profi_lane *lane, profi_entry *entry,
                          uint64_t last_ticks, profi_leaf *leaves)
{
    const profi_path *outer =
        lane->innermost ? lane->innermost->region.path : &collector->paths.root;
    const profi_entry *published = lane->published;
    const profi_clock clock = collector->clock;
    uint64_t now_ns = lane->now_ns;
    size_t count = 0;
    for (; count < PROFI_MOST_LEAVES && is_leaf(entry, published) && entry[1].value <= last_ticks;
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
    lane->now_ns = now_ns;
    return count;
}

/* As an instance that has been reported already. */
static PROFI_NOINLINE void remember_anew(profi_collector *collector, profi_lane *lane,
                                         const profi_leaves *leaves, const profi_leaf *leaf)
{
    profi_instance *instance =
        profi_instance_open(&collector->instances, NULL, leaf->path, leaves->traced);
    if (!instance) {
        profi_lose(&collector->recorder->losses, PROFI_LOST_NO_ROOM, 1);
        return;
    }
    profi_vector values = instance->region.values;
    instance->region = profi_leaf_region(leaves, leaf);
    instance->region.values = values;
    instance->leaf_sort = 1U + leaves->traced;
    instance->awaited = 0;
    instance->holders++;
    profi_lane_remember(collector, lane, instance);
    profi_instance_release(&collector->instances, instance);
}

/* One leaf differs from the last of its name in little. No reader keeps a finished instance. */
static void remember_leaves(profi_collector *collector, profi_lane *lane,
                            const profi_leaves *leaves)
{
    for (const profi_leaf *leaf = leaves->items; leaf < leaves->items + leaves->count; leaf++) {
        profi_instance *last = profi_map_get(&lane->last, leaf->path->name->id);
        if (PROFI_UNLIKELY(!last || last->leaf_sort != 1U + leaves->traced)) {
            remember_anew(collector, lane, leaves, leaf);
            continue;
        }
        last->region.path = leaf->path;
        last->region.start_ns = leaf->start_ns;
        last->region.host_ns = leaf->host_ns;
    }
}

PROFI_NOINLINE size_t profi_lane_read_leaves(profi_collector *collector, profi_lane *lane,
                                             profi_entry *entry, uint64_t last_ticks)
{
    if (lane->untracked || collector->tracks_memory)
        return 0;
    if (lane->last.count > PROFI_NAMES_IN_CACHE)
        prefetch_names(lane, entry);
    profi_leaf items[PROFI_MOST_LEAVES];
    profi_leaves leaves = {items, take_leaves(collector, lane, entry, last_ticks, items),
                           lane->thread, collector->tracing};
    remember_leaves(collector, lane, &leaves);
    profi_sink_give_leaves(&collector->sink, &leaves);
    return leaves.count;
}
