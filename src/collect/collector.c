#include "collect/collector.h"

#include "collect/join.h"
#include "collect/lanes.h"
#include "collect/replays.h"
#include "cuda/tracing.h"

#include <stdlib.h>

#define RECENTLY_NS (100 * PROFI_MS)

void profi_collector_init(profi_collector *collector, profi_recorder *recorder, profi_sink sink)
{
    *collector = (profi_collector){
        .recorder = recorder,
        .sink = sink,
        .graphs = {.recorder = recorder},
        .paths = {.names = &recorder->names,
                  .accept = profi_sink_accept_path,
                  .context = &collector->sink},
        .instances = {.sink = &collector->sink,
                      .losses = &recorder->losses,
                      .names = &recorder->names},
    };
    profi_clock_init(&collector->clock);
}

void profi_collector_destroy(profi_collector *collector)
{
    profi_lanes_destroy(collector);
    profi_replays_destroy(collector);
    profi_graphs_forget(&collector->graphs, true);
    profi_map_free(&collector->open_spans, NULL);
    profi_instances_destroy(&collector->instances);
    profi_launches_free(&collector->launches);
    profi_paths_destroy(&collector->paths);
    profi_map_free(&collector->shared_last, NULL);
    profi_map_free(&collector->open_ranges, free);
    profi_vector_free(&collector->held_batches);
}

static void note_drops(profi_collector *collector)
{
    uint64_t records;
    if (!profi_batches_take_drops(&records))
        return;
    collector->suspect_ns = profi_clock_ns(&collector->clock, profi_ticks());
    collector->dropped += records;
    profi_lose(&collector->recorder->losses, PROFI_LOST_DROPPED, records);
}

static void mark(profi_instance *open, bool whole)
{
    open->region.own_work_whole = open->region.other_work_whole = whole;
}

static void mark_open_regions(profi_collector *collector, bool whole)
{
    profi_instance *open;
    for (size_t i = 0; i < collector->lanes.count; i++) {
        const profi_lane *lane = profi_collector_lane(collector, i);
        for (open = lane->innermost; open; open = open->parent)
            mark(open, whole);
        for (size_t at = 0; at < lane->ranges.count; at++)
            mark(profi_vector_pointer(&lane->ranges, at), whole);
    }
    for (uint32_t cursor = 0; (open = profi_map_next(&collector->open_spans, &cursor));)
        open->region.own_work_whole = whole;
}

static void end_tracing(profi_collector *collector)
{
    collector->tracing = false;
    profi_join_note_skipping(collector, true, collector->clock.latest.ns);
    mark_open_regions(collector, false);
}

uint64_t profi_collector_pass(profi_collector *collector)
{
    uint64_t bytes_before = collector->delivered_bytes;
    /* Batches first: the launch of every record in them is then already in some log. */
    profi_batch *batch = collector->tracing ? profi_batches_take_delivered() : NULL;
    profi_clock_update(&collector->clock);
    uint64_t ticks = profi_ticks();
    if (collector->tracing && profi_tracing_failure())
        end_tracing(collector);
    profi_lanes_read(collector, ticks);
    for (; batch; batch = profi_batch_recycle(batch)) {
        profi_join_batch(collector, batch);
        collector->delivered_bytes += batch->used_bytes;
    }
    if (collector->tracing)
        note_drops(collector);
    profi_join_settle(collector, !collector->tracing);
    profi_instances_take_event_times(&collector->instances, false);
    profi_instances_take_energy(&collector->instances);
    profi_lanes_retire(collector);
    return collector->delivered_bytes - bytes_before;
}

void profi_collector_begin_tracing(profi_collector *collector, bool nothing_has_run)
{
    profi_clock_update(&collector->clock);
    profi_lanes_read(collector, profi_ticks());
    collector->tracing = true;
    if (nothing_has_run)
        mark_open_regions(collector, true);
}

void profi_collector_end_tracing(profi_collector *collector)
{
    profi_collector_pass(collector);
    end_tracing(collector);
    profi_join_settle(collector, true);
}

void profi_collector_end_gpu_work(profi_collector *collector)
{
    profi_collector_end_tracing(collector);
    profi_instances_take_event_times(&collector->instances, true);
}

void profi_collector_forget_device(profi_collector *collector)
{
    profi_collector_pass(collector);
    profi_graphs_forget(&collector->graphs, true);
    collector->tracks_memory = false;
    collector->device_bytes = 0;
}

bool profi_collector_others_active(const profi_collector *collector, uint32_t thread)
{
    for (size_t i = 0; i < collector->lanes.count; i++) {
        const profi_lane *lane = profi_collector_lane(collector, i);
        if (lane->log && lane->thread != thread &&
            collector->clock.latest.ns - lane->active_ns < RECENTLY_NS)
            return true;
    }
    return false;
}

uint64_t profi_collector_bytes(const profi_collector *collector)
{
    return profi_launches_bytes(&collector->launches) +
           collector->instances.allocated_count * sizeof(profi_instance) +
           collector->lanes.count * (sizeof(profi_lane) + sizeof(profi_log));
}
