#include "collect/lane_regions.h"

#define LAST_INSTANCE_COST (sizeof(profi_instance) + PROFI_ENTRY_OVERHEAD)

void profi_lane_start(profi_collector *collector, profi_lane *lane, prof_name *name, uint64_t ticks)
{
    profi_instance *parent = lane->innermost;
    const profi_path *outer = parent ? parent->region.path : &collector->paths.root;
    const profi_path *path = profi_paths_child(&collector->paths, outer, name);
    profi_instance *instance = lane->untracked
                                   ? NULL
                                   : profi_instance_open(&collector->instances, parent,
                                                         path ? path : outer, collector->tracing);
    lane->depth++;
    if (PROFI_UNLIKELY(!instance || !path))
        profi_lose(&collector->recorder->losses, PROFI_LOST_NO_ROOM, 1);
    if (PROFI_UNLIKELY(!instance)) {
        lane->untracked++;
        return;
    }
    instance->unlisted = !path;
    instance->start_ticks = ticks;
    instance->region.thread = lane->thread;
    lane->innermost = instance;
    collector->instances.open_share = NULL;
}

/* Returns NULL for a region that was not tracked. */
static profi_instance *pop(profi_collector *collector, profi_lane *lane)
{
    lane->depth--;
    if (PROFI_UNLIKELY(lane->untracked)) {
        lane->untracked--;
        return NULL;
    }
    profi_instance *instance = lane->innermost;
    lane->innermost = instance->parent;
    collector->instances.open_share = NULL;
    return instance;
}

static void remember(profi_collector *collector, profi_map *last, profi_instance *instance)
{
    uint32_t name = instance->region.path->name->id;
    profi_map_slot *slot = last->count ? profi_map_probe(last, name) : NULL;
    if (PROFI_LIKELY(slot && slot->value)) {
        profi_instance_release(&collector->instances, slot->value);
        slot->value = instance;
        instance->holders++;
    } else if (profi_budget_grow(&collector->recorder->budget, LAST_INSTANCE_COST) &&
               profi_map_put(last, name, instance)) {
        instance->holders++;
    }
}

void profi_lane_stop(profi_collector *collector, profi_lane *lane, profi_pair *pair, uint64_t ticks)
{
    profi_instance *instance = pop(collector, lane);
    if (PROFI_UNLIKELY(!instance)) {
        if (pair)
            profi_pair_release(pair);
        return;
    }
    const profi_clock *clock = &collector->clock;
    instance->region.start_ns = profi_clock_ns(clock, instance->start_ticks);
    instance->region.host_ns = profi_clock_duration_ns(clock, instance->start_ticks, ticks);
    if (PROFI_LIKELY(!instance->unlisted))
        remember(collector, &lane->last, instance);
    profi_instance_close(&collector->instances, instance, pair);
}

void profi_lane_gap(profi_collector *collector, profi_lane *lane, uint32_t depth)
{
    while (lane->depth > depth) {
        profi_instance *instance = pop(collector, lane);
        if (instance)
            profi_instance_abandon(&collector->instances, instance);
    }
    /* Launches and values may be among what is missing. */
    for (profi_instance *open = lane->innermost; open; open = open->parent) {
        open->region.own_work_whole = false;
        profi_user_value *values = open->region.values.items;
        for (size_t i = 0; i < open->region.values.count; i++)
            values[i].recordings = 0;
    }
}

static bool ended_later(const profi_instance *a, const profi_instance *b)
{
    return a->region.start_ns + a->region.host_ns > b->region.start_ns + b->region.host_ns;
}

void profi_lane_bequeath(profi_collector *collector, profi_lane *lane)
{
    profi_instance *instance;
    for (uint32_t cursor = 0; (instance = profi_map_next(&lane->last, &cursor));) {
        profi_budget_refund(&collector->recorder->budget, LAST_INSTANCE_COST);
        const profi_instance *kept =
            profi_map_get(&collector->departed_last, instance->region.path->name->id);
        if (!kept || ended_later(instance, kept))
            remember(collector, &collector->departed_last, instance);
        profi_instance_release(&collector->instances, instance);
    }
    profi_map_free(&lane->last, NULL);
}

profi_instance *profi_collector_last(const profi_collector *collector, const prof_name *name,
                                     uint32_t thread)
{
    profi_instance *newest = profi_map_get(&collector->departed_last, name->id);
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
