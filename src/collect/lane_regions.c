#include "collect/lane_regions.h"

#include "collect/lane_extras.h"
#include "collect/lane_spans.h"

#define LAST_INSTANCE_COST (sizeof(profi_instance) + PROFI_ENTRY_OVERHEAD)

static PROFI_NOINLINE const profi_path *unplaced_path(profi_collector *collector,
                                                      const profi_instance *parent, prof_name *name)
{
    bool recursive = false;
    for (; parent; parent = parent->parent)
        recursive |= parent->region.path->name == name;
    if (name != collector->recorder->names.other)
        profi_names_fold(&collector->recorder->names);
    return profi_paths_unplaced(&collector->paths, name, recursive);
}

const profi_path *profi_lane_path_for(profi_collector *collector, const profi_instance *parent,
                                      prof_name *name)
{
    const profi_path *path = profi_paths_child(
        &collector->paths, parent ? parent->region.path : &collector->paths.root, name);
    return PROFI_LIKELY(path) ? path : unplaced_path(collector, parent, name);
}

void profi_lane_stamp(profi_collector *collector, profi_lane *lane, profi_instance *instance,
                      uint64_t ticks)
{
    instance->region.start_ns = profi_lane_time(collector, lane, ticks);
    instance->region.thread = lane->thread;
    if (PROFI_UNLIKELY(collector->tracks_memory))
        profi_memory_open(collector, instance);
    collector->instances.changes++;
}

profi_instance *profi_lane_push(profi_collector *collector, profi_lane *lane,
                                const profi_path *path, uint64_t ticks, bool unlisted)
{
    profi_instance *instance =
        lane->untracked || !path
            ? NULL
            : profi_instance_open(&collector->instances, lane->innermost, path, collector->tracing);
    lane->depth++;
    if (PROFI_UNLIKELY(!instance)) {
        profi_lose(&collector->recorder->losses, PROFI_LOST_NO_ROOM, 1);
        lane->untracked++;
        return NULL;
    }
    instance->unlisted = unlisted;
    profi_lane_stamp(collector, lane, instance, ticks);
    return lane->innermost = instance;
}

void profi_lane_start(profi_collector *collector, profi_lane *lane, prof_name *name, uint64_t ticks)
{
    profi_instance *parent = lane->innermost;
    const profi_path *outer = parent ? parent->region.path : &collector->paths.root;
    const profi_path *path = profi_lane_path_for(collector, parent, name);
    if (profi_lane_push(collector, lane, path ? path : outer, ticks, !path) &&
        PROFI_UNLIKELY(!path))
        profi_lose(&collector->recorder->losses, PROFI_LOST_NO_ROOM, 1);
}

/* Returns NULL if nothing is left to close: for a span, or a region that was not tracked. */
static profi_instance *pop(profi_collector *collector, profi_lane *lane)
{
    lane->depth--;
    if (PROFI_UNLIKELY(lane->untracked)) {
        lane->untracked--;
        return NULL;
    }
    profi_instance *instance = lane->innermost;
    lane->innermost = instance->parent;
    collector->instances.changes++;
    if (PROFI_LIKELY(!instance->span))
        return instance;
    profi_lane_span_leave(collector, lane, instance);
    return NULL;
}

/* A thread with no room for one of its own uses the newest instance of any thread. */
static PROFI_NOINLINE void remember_first(profi_collector *collector, profi_map *last,
                                          profi_instance *instance)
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

static void remember(profi_collector *collector, profi_map *last, profi_instance *instance)
{
    profi_map_slot *slot =
        last->count ? profi_map_probe(last, instance->region.path->name->id) : NULL;
    if (PROFI_UNLIKELY(!slot || !slot->value)) {
        remember_first(collector, last, instance);
        return;
    }
    profi_instance_release(&collector->instances, slot->value);
    slot->value = instance;
    instance->holders++;
}

void profi_lane_remember(profi_collector *collector, profi_lane *lane, profi_instance *instance)
{
    remember(collector, lane->log ? &lane->last : &collector->shared_last, instance);
}

void profi_lane_finish(profi_collector *collector, profi_lane *lane, profi_instance *instance,
                       profi_pair *pair, uint64_t end_ns)
{
    instance->region.host_ns = end_ns - PROFI_MIN(instance->region.start_ns, end_ns);
    if (PROFI_UNLIKELY(instance->graphs.count))
        instance->unlisted =
            profi_graphs_take_region(&collector->graphs, &lane->captures, instance);
    if (PROFI_UNLIKELY(instance->tracks_memory))
        profi_memory_close(collector, instance);
    if (PROFI_LIKELY(!instance->unlisted))
        profi_lane_remember(collector, lane, instance);
    profi_instance_close(&collector->instances, instance, pair);
}

void profi_lane_stop(profi_collector *collector, profi_lane *lane, profi_pair *pair, uint64_t ticks)
{
    profi_instance *instance = pop(collector, lane);
    if (PROFI_LIKELY(instance))
        profi_lane_finish(collector, lane, instance, pair, profi_lane_time(collector, lane, ticks));
    else if (pair)
        profi_pair_release(pair);
}

void profi_lane_past_stop(profi_collector *collector, profi_lane *lane, uint64_t ticks)
{
    profi_instance *instance = pop(collector, lane);
    if (!instance)
        return;
    instance->region.detached = true;
    profi_lane_finish(collector, lane, instance, NULL, profi_clock_ns(&collector->clock, ticks));
}

void profi_lane_sync(profi_collector *collector, profi_lane *lane, uint64_t start_ticks,
                     uint64_t end_ticks)
{
    profi_instance *owner = profi_lane_owner(lane);
    uint64_t end_ns = profi_lane_time(collector, lane, end_ticks);
    uint64_t start_ns = profi_clock_ns(&collector->clock, start_ticks);
    start_ns = PROFI_MIN(PROFI_MAX(start_ns, owner ? owner->region.start_ns : 0), end_ns);
    profi_sync sync = {owner ? owner->region.path : &collector->paths.root, start_ns,
                       end_ns - start_ns, lane->thread};
    if (owner)
        owner->region.work.sync_ns += sync.ns;
    PROFI_EMIT(&collector->sink, sync, &sync);
}

void profi_lane_gap(profi_collector *collector, profi_lane *lane, uint32_t depth)
{
    lane->reading.count = lane->argument = 0;
    while (lane->depth > depth) {
        profi_instance *instance = pop(collector, lane);
        if (instance)
            profi_instance_abandon(&collector->instances, instance);
    }
    /* Launches and values may be among what is missing. */
    for (profi_instance *open = lane->innermost; open; open = open->parent)
        profi_instance_note_gap(open);
}

static bool ended_later(const profi_instance *a, const profi_instance *b)
{
    return a->region.start_ns + a->region.host_ns > b->region.start_ns + b->region.host_ns;
}

void profi_lane_bequeath(profi_collector *collector, profi_lane *lane)
{
    profi_instance *instance;
    for (uint32_t cursor = 0; (instance = profi_map_next(&lane->last, &cursor));) {
        profi_budget_refund(&collector->recorder->budget, PROFI_FOR_DETAILS, LAST_INSTANCE_COST);
        const profi_instance *kept =
            profi_map_get(&collector->shared_last, instance->region.path->name->id);
        if (!kept || ended_later(instance, kept))
            remember(collector, &collector->shared_last, instance);
        profi_instance_release(&collector->instances, instance);
    }
    profi_map_free(&lane->last, NULL);
}

profi_instance *profi_collector_last(const profi_collector *collector, const prof_name *name,
                                     uint32_t thread)
{
    profi_instance *newest = profi_map_get(&collector->shared_last, name->id);
    for (size_t i = 0; i < collector->lanes.count; i++) {
        const profi_lane *lane = profi_collector_lane(collector, i);
        profi_instance *instance = profi_map_get(&lane->last, name->id);
        if (instance && lane->thread == thread)
            return instance;
        if (instance && (!newest || ended_later(instance, newest)))
            newest = instance;
    }
    return newest;
}
