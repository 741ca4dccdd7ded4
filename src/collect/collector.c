#include "collect/collector.h"

#include "collect/collectives.h"
#include "collect/joins.h"
#include "collect/last.h"
#include "collect/launches.h"
#include "collect/logs.h"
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
    profi_logs_destroy(collector);
    profi_replays_destroy(collector);
    profi_graphs_forget(&collector->graphs, true);
    profi_map_free(&collector->open_spans, NULL);
    profi_queues_free(&collector->span_queues);
    profi_queues_free(&collector->range_queues);
    profi_instances_destroy(&collector->instances);
    profi_launch_table_free(&collector->launches);
    profi_paths_destroy(&collector->paths);
    profi_map_free(&collector->shared_last, NULL);
    profi_map_free(&collector->open_ranges, free);
    profi_vector_free(&collector->held_batches);
    profi_vector_free(&collector->collectives);
    profi_map_free(&collector->titles, NULL);
}

static void note_drops(profi_collector *collector)
{
    uint64_t records;
    if (!profi_batches_take_drops(&records))
        return;
    collector->suspect_ns = profi_clock_ns(&collector->clock, profi_ticks());
    collector->dropped += records;
    profi_collector_lose(collector, PROFI_LOST_DROPPED, records);
}

static void set_whole(profi_instance *open, bool whole)
{
    open->region.own_work_whole = open->region.other_work_whole = whole;
}

static void set_open_regions_whole(profi_collector *collector, bool whole)
{
    profi_instance *open;
    for (size_t i = 0; i < collector->threads.count; i++) {
        const profi_known_thread *thread = profi_known_at(collector, i);
        for (open = thread->innermost; open; open = open->parent)
            set_whole(open, whole);
        for (size_t at = 0; at < thread->ranges.count; at++)
            set_whole(profi_vector_pointer(&thread->ranges, at), whole);
    }
    for (uint32_t cursor = 0; (open = profi_map_next(&collector->open_spans, &cursor));)
        open->region.own_work_whole = whole;
}

static void end_tracing(profi_collector *collector)
{
    collector->tracing = false;
    profi_launches_note_skipping(collector, true, collector->clock.latest.ns);
    set_open_regions_whole(collector, false);
}

uint64_t profi_collector_pass(profi_collector *collector)
{
    uint64_t bytes_before = collector->delivered_bytes;
    /* Take the batches first, so that the launch of each of their records is already in a log. */
    profi_batch *batch = collector->tracing ? profi_batches_take_delivered() : NULL;
    profi_clock_update(&collector->clock);
    uint64_t ticks = profi_ticks();
    if (collector->tracing && profi_tracing_failure())
        end_tracing(collector);
    profi_logs_read(collector, ticks);
    for (; batch; batch = profi_batch_recycle(batch)) {
        profi_launches_join(collector, batch);
        collector->delivered_bytes += batch->used_bytes;
    }
    if (collector->tracing)
        note_drops(collector);
    profi_launches_settle(collector, !collector->tracing);
    profi_instances_take_event_times(&collector->instances, false);
    profi_instances_take_energy(&collector->instances);
    profi_collectives_give_out(collector);
    if (!collector->is_ending)
        profi_logs_retire_threads(collector);
    return collector->delivered_bytes - bytes_before;
}

void profi_collector_begin_tracing(profi_collector *collector, bool nothing_has_run)
{
    profi_clock_update(&collector->clock);
    profi_logs_read(collector, profi_ticks());
    collector->tracing = true;
    if (nothing_has_run)
        set_open_regions_whole(collector, true);
}

void profi_collector_end_tracing(profi_collector *collector)
{
    profi_collector_pass(collector);
    end_tracing(collector);
    profi_launches_settle(collector, true);
    profi_collectives_give_out(collector);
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

bool profi_collector_others_active(const profi_collector *collector, uint32_t thread_id)
{
    for (size_t i = 0; i < collector->threads.count; i++) {
        const profi_known_thread *thread = profi_known_at(collector, i);
        if (thread->log && thread->id != thread_id &&
            collector->clock.latest.ns - thread->active_ns < RECENTLY_NS)
            return true;
    }
    return false;
}

uint64_t profi_collector_bytes(const profi_collector *collector)
{
    return profi_launch_table_bytes(&collector->launches) +
           collector->instances.allocated_count * sizeof(profi_instance) +
           collector->threads.count * (sizeof(profi_known_thread) + sizeof(profi_log));
}

bool profi_collector_launches_pending(const profi_collector *collector, uint32_t thread_id,
                                      uint64_t ns)
{
    for (size_t i = 0; i < collector->threads.count; i++) {
        const profi_known_thread *thread = profi_known_at(collector, i);
        if ((!thread_id || thread->id == thread_id) && thread->oldest_launch &&
            profi_launch_at(&collector->launches, thread->oldest_launch)->start_ns <= ns)
            return true;
    }
    return false;
}

bool profi_collector_replays_pending(const profi_collector *collector, const prof_name *name,
                                     uint64_t ns)
{
    return name->in_graph && profi_replays_pending(collector, ns);
}

profi_instance *profi_collector_last(const profi_collector *collector, const prof_name *name,
                                     uint32_t thread_id)
{
    return profi_last_find(collector, name, thread_id);
}
