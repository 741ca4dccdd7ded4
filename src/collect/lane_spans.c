#include "collect/lane_spans.h"

#include "collect/lane_extras.h"
#include "collect/lane_regions.h"

#include <stdlib.h>

#define MOST_OPEN 65536 /* of each kind */

typedef struct {
    profi_lane *lane;
    profi_instance *instance;
} open_range;

/* NULL, and a counted loss, without room. */
static profi_instance *open_detached(profi_collector *collector, profi_lane *lane, prof_name *name,
                                     uint64_t ticks, bool has_room)
{
    const profi_path *path = has_room ? profi_lane_path_for(collector, NULL, name) : NULL;
    profi_instance *instance =
        path ? profi_instance_open(&collector->instances, NULL, path, collector->tracing) : NULL;
    if (!instance) {
        profi_lose(&collector->recorder->losses, PROFI_LOST_NO_ROOM, 1);
        return NULL;
    }
    instance->region.detached = true;
    profi_lane_stamp(collector, lane, instance, ticks);
    return instance;
}

static uint64_t next_id(profi_lane *lane)
{
    return profi_range_id(lane->log->serial, ++lane->ranges_started);
}

void profi_lane_range_start(profi_collector *collector, profi_lane *lane, prof_name *name,
                            uint64_t ticks)
{
    uint64_t id = next_id(lane);
    bool has_room = collector->open_ranges.count < MOST_OPEN &&
                    profi_vector_reserve(&lane->ranges, sizeof(void *), lane->ranges.count + 1);
    open_range *range =
        has_room ? profi_map_emplace(&collector->open_ranges, id, sizeof *range) : NULL;
    profi_instance *instance = open_detached(collector, lane, name, ticks, range != NULL);
    if (!range || !instance) {
        free(profi_map_remove(&collector->open_ranges, id));
        return;
    }
    *range = (open_range){lane, instance};
    profi_vector_push_pointer(&lane->ranges, instance);
}

void profi_lane_range_end(profi_collector *collector, uint64_t id, uint64_t ticks)
{
    open_range *range = profi_map_remove(&collector->open_ranges, id);
    if (!range)
        return;
    size_t at = range->lane->ranges.count - 1;
    while (profi_vector_pointer(&range->lane->ranges, at) != range->instance)
        at--;
    profi_vector_remove(&range->lane->ranges, sizeof(void *), at);
    collector->instances.changes++;
    profi_lane_finish(collector, range->lane, range->instance, NULL,
                      profi_clock_ns(&collector->clock, ticks));
    free(range);
}

void profi_lane_span_begin(profi_collector *collector, profi_lane *lane, prof_name *name,
                           uint64_t ticks)
{
    uint64_t id = next_id(lane);
    profi_map *spans = &collector->open_spans;
    profi_instance *span = open_detached(collector, lane, name, ticks,
                                         spans->count < MOST_OPEN && profi_map_make_room(spans));
    if (!span)
        return;
    span->region.other_work_whole = false; /* it has no thread to be other than */
    span->visits = 0;
    span->end_ns = 0;
    profi_map_put(spans, id, span);
}

/* The nearest place with that name, from `path` upward, or NULL. */
static const profi_path *place_named(const profi_path *path, const prof_name *name)
{
    while (path && path->name != name)
        path = path->parent;
    return path;
}

static bool is_in(const profi_lane *lane, const profi_instance *span)
{
    const profi_instance *open = span->visits ? lane->innermost : NULL;
    while (open && open->span != span)
        open = open->parent;
    return open != NULL;
}

void profi_lane_span_enter(profi_collector *collector, profi_lane *lane, uint64_t id,
                           uint64_t ticks)
{
    profi_instance *span = profi_map_get(&collector->open_spans, id), *outer = lane->innermost;
    const profi_path *around = outer ? outer->region.path : &collector->paths.root;
    if (!span) {
        profi_lose(&collector->recorder->losses, PROFI_LOST_REFUSED, 1);
        profi_lane_push(collector, lane, around, ticks, true);
        return;
    }
    /* A batch takes one level of the tree for each of its names, however many spans it has. */
    prof_name *name = (prof_name *)span->region.path->name;
    const profi_path *path = outer && outer->span && place_named(around, name)
                                 ? around
                                 : profi_lane_path_for(collector, outer, name);
    bool reenters = is_in(lane, span);
    profi_instance *visit = profi_lane_push(collector, lane, path, ticks, true);
    if (!visit) {
        profi_instance_note_gap(span);
        return;
    }
    visit->span = span;
    visit->reenters = reenters;
    span->visits++;
    span->awaited++;
}

void profi_lane_span_missed(profi_collector *collector, uint64_t id)
{
    profi_instance *span = profi_map_get(&collector->open_spans, id);
    if (span)
        profi_instance_note_gap(span);
}

static void finish_if_left(profi_collector *collector, profi_lane *lane, profi_instance *span)
{
    if (!span->end_ns || span->visits)
        return;
    uint64_t gap_ticks = atomic_load(&collector->recorder->gap_ticks);
    if (gap_ticks && profi_clock_ns(&collector->clock, gap_ticks) >= span->region.start_ns)
        profi_instance_note_gap(span);
    profi_lane_finish(collector, lane, span, NULL, span->end_ns);
}

void profi_lane_span_leave(profi_collector *collector, profi_lane *lane, profi_instance *visit)
{
    profi_instance *span = visit->span;
    /* The span's own figures go where its work is, unless they would not count for its
     * name there. */
    if (visit->awaited > 1 || profi_work_operations(&visit->region.work)) {
        const profi_path *place = place_named(visit->region.path, span->region.path->name);
        span->region.path = place && !place->recursive ? place : span->region.path;
    }
    if (visit->tracks_memory) {
        profi_memory_pass(visit, visit->reenters ? NULL : span);
        profi_memory_pass(visit, visit->parent);
    }
    profi_instance_close(&collector->instances, visit, NULL);
    span->visits--;
    finish_if_left(collector, lane, span);
}

void profi_lane_span_end(profi_collector *collector, profi_lane *lane, uint64_t id, uint64_t ticks)
{
    profi_instance *span = profi_map_remove(&collector->open_spans, id);
    if (!span) {
        profi_lose(&collector->recorder->losses, PROFI_LOST_REFUSED, 1);
        return;
    }
    span->end_ns = PROFI_MAX(profi_lane_time(collector, lane, ticks), 1);
    finish_if_left(collector, lane, span);
}
