#include "collect/replays.h"

#include "collect/lane_regions.h"

#include <stdlib.h>

typedef struct {
    profi_instance *instance; /* its own, else that of the nearest region around it, or NULL */
    uint32_t operations;
    bool is_own;
} replayed_region;

typedef struct {
    profi_graph *graph;
    uint64_t start_ns;
    /* By number. Made at the first record, so that a launch that waits its turn costs little. */
    replayed_region *regions;
    bool was_opened;
    bool has_strays; /* records that could be any node's */
} replay;

static uint64_t slot_of(const profi_collector *collector, const profi_launch *launch)
{
    return (uint64_t)(launch - collector->launches.slots);
}

void profi_replay_begin(profi_collector *collector, profi_launch *launch, uint64_t executable)
{
    profi_graph *graph = profi_map_get(&collector->graphs.by_executable, executable);
    if (!graph)
        return;
    replay *begun =
        profi_map_emplace(&collector->graphs.replays, slot_of(collector, launch), sizeof *begun);
    if (!begun) {
        profi_lose(&collector->recorder->losses, PROFI_LOST_NO_ROOM, graph->closing.count);
        return;
    }
    *begun = (replay){.graph = graph, .start_ns = launch->start_ns};
    graph->references++;
    launch->flags |= PROFI_LAUNCH_REPLAYS;
}

/* The launch's own regions get its operations directly, so the outermost has no parent. */
static profi_instance *open_instance(profi_collector *collector, const profi_launch *launch,
                                     const profi_captured_region *captured, profi_instance *parent)
{
    const profi_path *path = profi_paths_child(
        &collector->paths, parent ? parent->region.path : launch->path, captured->name);
    profi_instance *instance =
        path ? profi_instance_open(&collector->instances, parent, path, true) : NULL;
    if (!instance ||
        !profi_vector_assign(&instance->region.values, &captured->values, sizeof(profi_user_value)))
        profi_lose(&collector->recorder->losses, PROFI_LOST_NO_ROOM, 1);
    if (!instance)
        return NULL;
    instance->region.replayed = true;
    instance->region.other_work_whole = false;
    instance->region.start_ns = launch->start_ns;
    instance->region.thread = launch->thread;
    return instance;
}

/* False without memory. */
static bool open_regions(profi_collector *collector, const profi_launch *launch, replay *self)
{
    if (self->was_opened)
        return self->regions != NULL;
    self->was_opened = true;
    const profi_graph *graph = self->graph;
    if (!(self->regions = calloc(graph->regions.count + 1, sizeof *self->regions))) {
        profi_lose(&collector->recorder->losses, PROFI_LOST_NO_ROOM, graph->closing.count);
        return false;
    }
    for (size_t number = 1; number <= graph->regions.count; number++) {
        const profi_captured_region *captured = profi_graph_region(graph, number);
        profi_instance *parent = self->regions[captured->parent].instance;
        profi_instance *own =
            captured->closed ? open_instance(collector, launch, captured, parent) : NULL;
        self->regions[number] = (replayed_region){own ? own : parent, .is_own = own != NULL};
    }
    return true;
}

static bool is_node_of(const profi_graph *graph, uint64_t node)
{
    return graph->executable_id ? node >> 32 == graph->executable_id : node && !graph->holds_graph;
}

const profi_path *profi_replay_add(profi_collector *collector, const profi_launch *launch,
                                   const profi_operation *operation)
{
    replay *self = profi_map_get(&collector->graphs.replays, slot_of(collector, launch));
    const profi_vector *nodes = &self->graph->nodes;
    uint32_t place = (uint32_t)operation->node;
    bool is_node = is_node_of(self->graph, operation->node);
    self->has_strays |= !is_node;
    if (!is_node || place >= nodes->count || !open_regions(collector, launch, self))
        return launch->path;
    replayed_region *region = &self->regions[((const uint32_t *)nodes->items)[place]];
    if (!region->instance)
        return launch->path;
    region->operations++;
    profi_instance_add_operation(region->instance, operation);
    return region->instance->region.path;
}

static void close_regions(profi_collector *collector, profi_lane *lane, const replay *self,
                          bool whole)
{
    const profi_graph *graph = self->graph;
    for (size_t number = 1; number <= graph->regions.count; number++) {
        const profi_captured_region *captured = profi_graph_region(graph, number);
        const replayed_region *region = &self->regions[number];
        /* Fewer records than nodes is no loss by itself, since nodes can be disabled. */
        bool may_lack = self->has_strays && region->operations < captured->operations;
        if (region->instance && (!whole || captured->holds_graph || may_lack))
            region->instance->region.own_work_whole = false;
    }
    for (size_t i = 0; i < graph->closing.count; i++) {
        const replayed_region *region = &self->regions[((const uint32_t *)graph->closing.items)[i]];
        if (region->is_own)
            profi_lane_finish(collector, lane, region->instance, NULL, self->start_ns);
    }
}

static void destroy(profi_collector *collector, replay *self)
{
    profi_graph_release(&collector->graphs, self->graph);
    free(self->regions);
    free(self);
}

void profi_replay_end(profi_collector *collector, profi_lane *lane, profi_launch *launch,
                      bool whole)
{
    replay *self = profi_map_remove(&collector->graphs.replays, slot_of(collector, launch));
    launch->flags &= ~(uint32_t)PROFI_LAUNCH_REPLAYS;
    bool ran = self->was_opened || !(launch->flags & (PROFI_LAUNCH_FAILED | PROFI_LAUNCH_CAPTURED));
    if (ran && open_regions(collector, launch, self))
        close_regions(collector, lane, self, whole);
    destroy(collector, self);
}

void profi_replays_destroy(profi_collector *collector)
{
    replay *each;
    for (uint32_t cursor = 0; (each = profi_map_next(&collector->graphs.replays, &cursor));)
        destroy(collector, each);
    profi_map_free(&collector->graphs.replays, NULL);
}

bool profi_collector_replays_pending(const profi_collector *collector, const prof_name *name,
                                     uint64_t ns)
{
    const profi_map *replays = &collector->graphs.replays;
    const replay *each;
    for (uint32_t cursor = 0;
         name->in_graph && replays->count && (each = profi_map_next(replays, &cursor));)
        if (each->start_ns <= ns)
            return true;
    return false;
}
