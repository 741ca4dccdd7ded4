#include "collect/lanes.h"

#include "collect/join.h"
#include "collect/lane_extras.h"
#include "collect/lane_leaves.h"
#include "collect/lane_regions.h"
#include "collect/lane_spans.h"

#include <stdlib.h>

#define NOTHING_DUE UINT64_MAX

typedef struct {
    uint64_t order;
    profi_lane *lane;
} heap_item;

/* By time; at the same tick, a region excludes a launch at its stop and includes one at its start.
 * Entries without a time follow the one before them at once. */
static uint64_t order_of(profi_entry_kind kind, uint64_t ticks)
{
    return kind <= PROFI_ENTRY_LAUNCH ? 2 * ticks + (kind == PROFI_ENTRY_LAUNCH) : 0;
}

static void read_mark(profi_collector *collector, profi_lane *lane, const profi_entry *entry)
{
    profi_graphs *graphs = &collector->graphs;
    uint64_t number = profi_entry_number(entry) >> PROFI_MARK_BITS, ticks = entry->value;
    uint64_t argument = profi_lane_take_argument(lane);
    switch ((profi_mark)(profi_entry_number(entry) % (1U << PROFI_MARK_BITS))) {
    case PROFI_MARK_RANGE_END:
        profi_lane_range_end(collector, number, ticks);
        break;
    case PROFI_MARK_SPAN_ENTER:
        profi_lane_span_enter(collector, lane, number, ticks);
        break;
    case PROFI_MARK_SPAN_MISSED:
        profi_lane_span_missed(collector, number);
        break;
    case PROFI_MARK_SPAN_END:
        profi_lane_span_end(collector, lane, number, ticks);
        break;
    case PROFI_MARK_DISTURBED:
        profi_lane_disturbed(collector, lane, ticks);
        break;
    case PROFI_MARK_CAPTURE_BEGIN:
        profi_graphs_begin_capture(graphs, &lane->captures,
                                   number ? 0 : collector->instances.changes);
        break;
    case PROFI_MARK_CAPTURE_END:
        profi_graphs_end_capture(graphs, &lane->captures);
        break;
    case PROFI_MARK_NODE:
        profi_graphs_add_node(graphs, &lane->captures, lane->innermost, number);
        break;
    case PROFI_MARK_GRAPH_CLONED:
        profi_graphs_clone(graphs, (uint32_t)number, (uint32_t)argument);
        break;
    case PROFI_MARK_GRAPH_DESTROYED:
        profi_graphs_destroy(graphs, (uint32_t)number);
        break;
    case PROFI_MARK_GRAPH_HIDES_WORK:
        if (!profi_map_put(&graphs->hiding_work, number, graphs))
            profi_lose(&collector->recorder->losses, PROFI_LOST_NO_ROOM, 1);
        break;
    case PROFI_MARK_GRAPHS_UNKNOWN:
        profi_graphs_forget(graphs, number);
        break;
    case PROFI_MARK_GRAPH_BOUND:
        profi_graphs_bind(graphs, number, (uint32_t)(argument >> 32), (uint32_t)argument);
    }
}

static PROFI_NOINLINE void read_rare_entry(profi_collector *collector, profi_lane *lane,
                                           const profi_entry *entry)
{
    switch (profi_entry_kind_of(entry)) {
    case PROFI_ENTRY_RANGE_START:
        profi_lane_range_start(collector, lane, profi_entry_subject(entry), entry->value);
        break;
    case PROFI_ENTRY_SPAN_BEGIN:
        profi_lane_span_begin(collector, lane, profi_entry_subject(entry), entry->value);
        break;
    case PROFI_ENTRY_MARK:
        read_mark(collector, lane, entry);
        break;
    case PROFI_ENTRY_PAST_STOP:
        profi_lane_past_stop(collector, lane, entry->value);
        break;
    case PROFI_ENTRY_SYNC:
        profi_lane_sync(collector, lane, entry->value, entry->value + profi_entry_number(entry));
        break;
    case PROFI_ENTRY_MEMORY:
        profi_lane_memory(collector, lane, entry);
        break;
    case PROFI_ENTRY_READ_VALUE:
        profi_lane_read_value(collector, lane, entry);
        break;
    case PROFI_ENTRY_READING:
        profi_lane_reading(collector, lane, entry);
        break;
    case PROFI_ENTRY_ARGUMENT:
        lane->argument = entry->value;
        break;
    default:
        profi_join_assume_return(collector, lane);
        profi_lane_gap(collector, lane, (uint32_t)entry->value);
    }
}

/* Reads up to `last_order`, and returns the order of the first entry left. */
__attribute__((flatten, noinline)) static uint64_t read_lane(profi_collector *collector,
                                                             profi_lane *lane, uint64_t last_order)
{
    profi_log *log = lane->log;
    profi_entry *entry = log->unread;
    uint64_t entries = 0;
    uint64_t next_order = NOTHING_DUE;
    while (entry != lane->published) {
        profi_entry_kind kind = profi_entry_kind_of(entry);
        if (order_of(kind, entry->value) > last_order) {
            next_order = order_of(kind, entry->value);
            break;
        }
        if (kind == PROFI_ENTRY_START) {
            size_t leaves = profi_entry_starts_leaf(entry, lane->published)
                                ? profi_lane_read_leaves(collector, lane, entry, last_order / 2)
                                : 0;
            entry += 2 * leaves;
            entries += 2 * leaves;
            if (leaves)
                continue;
            profi_lane_start(collector, lane, profi_entry_subject(entry), entry->value);
        } else if (kind == PROFI_ENTRY_STOP) {
            profi_lane_stop(collector, lane, profi_entry_subject(entry), entry->value);
        } else if (kind == PROFI_ENTRY_LAUNCH) {
            profi_join_launch(collector, lane, entry);
        } else if (kind == PROFI_ENTRY_RETURN) {
            profi_join_return(collector, lane, entry);
        } else if (kind == PROFI_ENTRY_VALUE) {
            profi_instance *open = lane->innermost;
            if (!lane->untracked)
                profi_instance_add_value(&collector->instances, open->span ? open->span : open,
                                         profi_entry_subject(entry),
                                         (profi_value){.u = entry->value});
        } else if (kind != PROFI_ENTRY_LINK) {
            read_rare_entry(collector, lane, entry);
        } else {
            log->unread = entry;
            profi_log_follow_link(log);
            entry = log->unread;
            continue;
        }
        profi_log_consume(entry++);
        entries++;
    }
    log->unread = entry;
    collector->delivered_bytes += entries * sizeof *entry;
    return next_order;
}

static void sift_down(heap_item *heap, size_t count, size_t at)
{
    heap_item item = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].order < heap[child].order;
        if (item.order <= heap[child].order)
            break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

/* A launch made in no region must meet the other threads' regions as they stood at that time. */
static void merge(profi_collector *collector, heap_item *heap, size_t count, uint64_t last_order)
{
    for (size_t i = count / 2; i--;)
        sift_down(heap, count, i);
    while (count && heap[0].order <= last_order) {
        uint64_t until = last_order;
        for (size_t child = 1; child < count && child <= 2; child++)
            until = PROFI_MIN(until, heap[child].order);
        heap[0].order = read_lane(collector, heap[0].lane, until);
        if (heap[0].order == NOTHING_DUE)
            heap[0] = heap[--count];
        sift_down(heap, count, 0);
    }
}

static void adopt_new_logs(profi_collector *collector)
{
    profi_log *log = atomic_exchange(&collector->recorder->new_logs, NULL);
    collector->has_unread_log = false;
    for (profi_log *next; log; log = next) {
        next = log->next;
        profi_lane *lane = calloc(1, sizeof *lane);
        if (lane &&
            profi_vector_reserve(&collector->merge_heap, sizeof(heap_item),
                                 collector->lanes.count + 1) &&
            profi_vector_push_pointer(&collector->lanes, lane)) {
            *lane = (profi_lane){.log = log, .thread = log->thread};
        } else {
            free(lane);
            profi_log_offer(log);
            collector->has_unread_log = true;
            profi_recorder_note_gap(collector->recorder);
        }
    }
}

/* Notes how far each log goes. Returns whether one thread's entries can bear on another's. */
static bool look_at_logs(profi_collector *collector)
{
    bool any_launch = false;
    for (size_t i = 0; i < collector->lanes.count; i++) {
        profi_lane *lane = profi_collector_lane(collector, i);
        if (lane->log) {
            lane->published = profi_log_published(lane->log);
            any_launch |= atomic_load(&lane->log->launches) != lane->launches_read;
        }
    }
    return any_launch || collector->tracks_memory || atomic_load(&collector->recorder->needs_order);
}

void profi_lanes_read(profi_collector *collector, uint64_t ticks)
{
    adopt_new_logs(collector);
    uint64_t last_order = order_of(PROFI_ENTRY_LAUNCH, ticks);
    bool in_order = look_at_logs(collector);
    heap_item *heap = collector->merge_heap.items;
    size_t count = 0;
    for (size_t i = 0; i < collector->lanes.count; i++) {
        profi_lane *lane = profi_collector_lane(collector, i);
        if (!lane->log || lane->published == lane->log->unread)
            continue;
        lane->active_ns = collector->clock.latest.ns;
        uint64_t order = read_lane(collector, lane, in_order ? 0 : last_order);
        /* An entry from the future means that the counter was reset, as sleep can do. */
        if (order != NOTHING_DUE && order > last_order && order / 2 > profi_ticks())
            order = read_lane(collector, lane, NOTHING_DUE);
        if (order != NOTHING_DUE)
            heap[count++] = (heap_item){order, lane};
    }
    merge(collector, heap, count, last_order);
}

static void free_lane(profi_lane *lane)
{
    profi_map_free(&lane->last, NULL);
    profi_vector_free(&lane->ranges);
    profi_vector_free(&lane->reading);
    free(lane);
}

void profi_lanes_retire(profi_collector *collector)
{
    profi_lane **lanes = collector->lanes.items;
    for (size_t i = collector->lanes.count; i--;) {
        profi_lane *lane = lanes[i];
        profi_log *log = lane->log;
        bool ended = log && atomic_load(&log->ended);
        uint32_t dropping = log ? atomic_load(&log->dropping) : 0;
        bool drained = log && log->unread == profi_log_published(log);
        /* A thread that goes idle after a drop would never write the gap down. */
        if (drained && (ended || dropping)) {
            profi_join_assume_return(collector, lane);
            profi_lane_gap(collector, lane, ended ? 0 : dropping - 1);
        }
        if (drained && ended) {
            profi_lane_bequeath(collector, lane);
            profi_log_destroy(log);
            lane->log = NULL;
        }
        if (!lane->log && !lane->oldest_launch && !lane->ranges.count) {
            free_lane(lane);
            lanes[i] = lanes[--collector->lanes.count];
        }
    }
}

void profi_lanes_destroy(profi_collector *collector)
{
    for (size_t i = 0; i < collector->lanes.count; i++) {
        profi_lane *lane = profi_collector_lane(collector, i);
        if (lane->log) /* its thread may still be writing */
            profi_log_offer(lane->log);
        free_lane(lane);
    }
    profi_vector_free(&collector->lanes);
    profi_vector_free(&collector->merge_heap);
}
