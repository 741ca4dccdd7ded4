#include "collect/spans.h"

#include "collect/steps.h"

#include <stdlib.h>

#define MOST_OPEN 65536 /* ranges, and as many spans */
/* Each range of a thread adds to the cost of its launches, so only so many own them. */
#define MOST_OWNING 1024
#define OLDEST_KEPT 16 /* of those; they may last for the whole run */
/* A launch lists its ranges until its records come. While the lists are this long in all, fewer
 * ranges own launches, so that a list takes no more memory than an instance. */
#define CROWDED_SHARERS (1 << 22)
#define MOST_OWNING_IF_CROWDED 64

typedef struct {
    profi_known_thread *thread; /* whose launches it owns, or NULL */
    profi_instance *instance;
} open_range;

/* Opens a range or span. Without a path or memory, it counts a loss and returns NULL. */
static profi_instance *open_detached(profi_collector *collector, profi_known_thread *thread,
                                     const profi_path *path, uint64_t ticks)
{
    profi_instance *instance =
        path ? profi_instance_open(&collector->instances, NULL, path, collector->tracing) : NULL;
    if (!instance) {
        profi_collector_lose(collector, PROFI_LOST_NO_ROOM, 1);
        return NULL;
    }
    instance->region.detached = true;
    profi_step_stamp(collector, thread, instance, ticks);
    return instance;
}

static void remove_owner(profi_vector *ranges, const profi_instance *instance)
{
    /* The range is usually the thread's newest, or if it was abandoned, among its oldest. */
    size_t at = 0;
    while (profi_vector_pointer(ranges, at) != instance &&
           profi_vector_pointer(ranges, ranges->count - 1 - at) != instance)
        at++;
    profi_vector_remove(ranges, sizeof(void *),
                        profi_vector_pointer(ranges, at) == instance ? at : ranges->count - 1 - at);
}

/* The range stays open, and keeps only its host time. */
static void disown_an_old_range(profi_collector *collector, profi_known_thread *thread)
{
    profi_instance *old = profi_vector_pointer(&thread->ranges, OLDEST_KEPT);
    ((open_range *)profi_map_get(&collector->open_ranges, old->id))->thread = NULL;
    remove_owner(&thread->ranges, old);
    old->region.own_work_whole = old->region.other_work_whole = old->tracks_memory = false;
    profi_collector_lose(collector, PROFI_LOST_REFUSED, collector->any_launch);
}

/* Takes the range out of the tables, and gives the thread whose launches it owns, if any. NULL if
 * it is not open. */
static profi_instance *take_range(profi_collector *collector, uint64_t id,
                                  profi_known_thread **starter)
{
    open_range *range = profi_map_remove(&collector->open_ranges, id);
    if (!range)
        return NULL;
    profi_instance *instance = range->instance;
    if (range->thread)
        remove_owner(&(*starter = range->thread)->ranges, instance);
    free(range);
    profi_queues_remove(&collector->range_queues, instance);
    collector->instances.boundaries++;
    return instance;
}

static void abandon_a_range(profi_collector *collector)
{
    profi_known_thread *starter;
    uint64_t id = profi_queues_stalest(&collector->range_queues)->id;
    profi_instance_abandon(&collector->instances, take_range(collector, id, &starter));
    profi_collector_lose(collector, PROFI_LOST_UNFINISHED, 1);
}

/* NULL if it is not open. */
static profi_instance *take_span(profi_collector *collector, uint64_t id)
{
    profi_instance *span = profi_map_remove(&collector->open_spans, id);
    if (span) {
        profi_queues_remove(&collector->span_queues, span);
        span->has_ended = true;
    }
    return span;
}

static void count_unfinished(profi_collector *collector, profi_instance *span)
{
    profi_collector_lose(collector, PROFI_LOST_UNFINISHED, !span->was_counted);
    span->was_counted = true;
}

void profi_spans_count_entered(profi_collector *collector, const profi_known_thread *thread)
{
    for (const profi_instance *open = thread->innermost; open; open = open->parent)
        if (open->role == PROFI_ROLE_VISIT)
            count_unfinished(collector, open->span);
}

void profi_spans_count_open(profi_collector *collector)
{
    for (size_t i = 0; i < collector->threads.count; i++)
        profi_spans_count_entered(collector, profi_known_at(collector, i));
    profi_instance *span;
    for (uint32_t cursor = 0; (span = profi_map_next(&collector->open_spans, &cursor));)
        count_unfinished(collector, span);
}

/* If a thread is in it, the span is closed when that thread leaves, and is not reported. */
static void abandon_a_span(profi_collector *collector)
{
    profi_instance *span = take_span(collector, profi_queues_stalest(&collector->span_queues)->id);
    span->unlisted = true;
    span->end_ns = span->region.start_ns;
    count_unfinished(collector, span);
    if (!span->visits)
        profi_instance_abandon(&collector->instances, span);
}

static uint64_t next_id(profi_known_thread *thread)
{
    return profi_range_id(thread->log->serial, ++thread->ranges_started);
}

void profi_on_range_start(profi_collector *collector, profi_known_thread *thread,
                          const profi_entry *entry)
{
    uint64_t id = next_id(thread);
    if (collector->open_ranges.count == MOST_OPEN)
        abandon_a_range(collector);
    bool crowded = collector->instances.sharer_count > CROWDED_SHARERS;
    while (thread->ranges.count >= (crowded ? MOST_OWNING_IF_CROWDED : MOST_OWNING))
        disown_an_old_range(collector, thread);
    profi_queue *queue = profi_queues_find(&collector->range_queues, profi_entry_subject(entry));
    bool has_room =
        queue && profi_vector_reserve(&thread->ranges, sizeof(void *), thread->ranges.count + 1);
    open_range *range =
        has_room ? profi_map_emplace(&collector->open_ranges, id, sizeof *range) : NULL;
    profi_instance *instance = open_detached(
        collector, thread,
        range ? profi_step_path(collector, NULL, profi_entry_subject(entry)) : NULL, entry->value);
    if (!range || !instance) {
        free(profi_map_remove(&collector->open_ranges, id));
        return;
    }
    *range = (open_range){thread, instance};
    instance->id = id;
    profi_vector_push_pointer(&thread->ranges, instance);
    profi_queues_add(&collector->range_queues, queue, instance);
}

void profi_on_range_end(profi_collector *collector, profi_known_thread *thread,
                        const profi_entry *entry)
{
    profi_instance *range = take_range(collector, profi_entry_number(entry), &thread);
    if (range)
        profi_step_finish(collector, thread, range, NULL,
                          profi_clock_ns(&collector->clock, entry->value));
}

static profi_instance *open_span(profi_collector *collector, profi_known_thread *thread,
                                 uint64_t id, prof_name *name, const profi_path *path,
                                 uint64_t ticks)
{
    profi_map *spans = &collector->open_spans;
    if (spans->count == MOST_OPEN)
        abandon_a_span(collector);
    profi_queue *queue = profi_queues_find(&collector->span_queues, name);
    bool has_room = queue && profi_map_make_room(spans);
    profi_instance *span = open_detached(collector, thread, has_room ? path : NULL, ticks);
    if (!span)
        return NULL;
    span->region.other_work_whole = false; /* a span belongs to no thread, so it has no others */
    span->visits = 0;
    span->has_ended = span->was_nested = span->was_counted = false;
    span->id = id;
    profi_map_put(spans, id, span);
    profi_queues_add(&collector->span_queues, queue, span);
    return span;
}

void profi_on_span_begin(profi_collector *collector, profi_known_thread *thread,
                         const profi_entry *entry)
{
    prof_name *name = profi_entry_subject(entry);
    open_span(collector, thread, next_id(thread), name, profi_step_path(collector, NULL, name),
              entry->value);
}

static void begin_visit(profi_instance *visit, profi_instance *span, bool reenters)
{
    visit->role = PROFI_ROLE_VISIT;
    visit->span = span;
    visit->reenters = reenters;
    span->visits++;
    span->awaited++;
}

/* What the region has been so far becomes the first visit to a span that began with it. */
void profi_on_span_adopt(profi_collector *collector, profi_known_thread *thread,
                         const profi_entry *entry)
{
    uint64_t id = next_id(thread);
    profi_instance *region = thread->untracked ? NULL : thread->innermost;
    if (!region || region->unlisted)
        return;
    const profi_path *path = region->region.path;
    profi_instance *span =
        open_span(collector, thread, id, (prof_name *)path->name, path, entry->value);
    region->unlisted = true;
    if (!span)
        return;
    span->was_nested = true;
    span->region.start_ns = region->region.start_ns;
    span->lacks_values = region->lacks_values;
    profi_vector no_values = span->region.values;
    span->region.values = region->region.values;
    region->region.values = no_values;
    begin_visit(region, span, false);
}

/* The nearest path with that name, from `path` upward, or NULL. */
static const profi_path *path_named(const profi_path *path, const prof_name *name)
{
    while (path && path->name != name)
        path = profi_path_outer(path);
    return path;
}

static bool is_in(const profi_known_thread *thread, const profi_instance *span)
{
    const profi_instance *open = span->visits ? thread->innermost : NULL;
    while (open && open->span != span)
        open = open->parent;
    return open != NULL;
}

void profi_on_span_enter(profi_collector *collector, profi_known_thread *thread,
                         const profi_entry *entry)
{
    profi_instance *span = profi_map_get(&collector->open_spans, profi_entry_number(entry));
    profi_instance *outer = thread->innermost;
    const profi_path *around = profi_path_or_root(collector, outer);
    if (!span) {
        profi_collector_lose(collector, PROFI_LOST_REFUSED, 1);
        profi_step_push(collector, thread, around, entry->value, true);
        return;
    }
    /* Spans that a thread enters together take one level of the tree for each distinct name. */
    prof_name *name = (prof_name *)span->region.path->name;
    const profi_path *path = outer && outer->role == PROFI_ROLE_VISIT && path_named(around, name)
                                 ? around
                                 : profi_step_path(collector, outer, name);
    bool reenters = is_in(thread, span);
    profi_instance *visit = profi_step_push(collector, thread, path, entry->value, true);
    if (!visit) {
        profi_instance_note_gap(span);
        return;
    }
    /* The region around it has ended, so it moves out, unless it has work there. */
    if (span->was_nested && span->awaited == 1 && !profi_work_operations(&span->region.work) &&
        path->name == name)
        span->region.path = path;
    begin_visit(visit, span, reenters);
}

void profi_on_span_missed(profi_collector *collector, profi_known_thread *thread,
                          const profi_entry *entry)
{
    (void)thread;
    profi_instance *span = profi_map_get(&collector->open_spans, profi_entry_number(entry));
    if (span)
        profi_instance_note_gap(span);
}

static void finish_if_left(profi_collector *collector, profi_known_thread *thread,
                           profi_instance *span)
{
    if (!span->has_ended || span->visits)
        return;
    uint64_t gap_ticks = atomic_load(&collector->recorder->gap_ticks);
    if (gap_ticks && profi_clock_ns(&collector->clock, gap_ticks) >= span->region.start_ns)
        profi_instance_note_gap(span);
    profi_step_finish(collector, thread, span, span->pair, span->end_ns);
}

void profi_spans_leave(profi_collector *collector, profi_known_thread *thread,
                       profi_instance *visit)
{
    profi_instance *span = visit->span;
    /* The span moves to the path that holds its work, unless that path is recursive, where its
     * figures would not count toward its name. */
    if (visit->awaited > 1 || profi_work_operations(&visit->region.work)) {
        const profi_path *named = path_named(visit->region.path, span->region.path->name);
        span->region.path = named && !named->recursive ? named : span->region.path;
    }
    if (visit->tracks_memory) {
        profi_memory_pass(visit, visit->reenters ? NULL : span);
        profi_memory_pass(visit, visit->parent);
    }
    profi_instance_close(&collector->instances, visit, NULL);
    span->visits--;
    finish_if_left(collector, thread, span);
}

void profi_on_span_end(profi_collector *collector, profi_known_thread *thread,
                       const profi_entry *entry)
{
    profi_instance *span = take_span(collector, profi_entry_number(entry));
    if (!span) {
        profi_collector_lose(collector, PROFI_LOST_REFUSED, 1);
        return;
    }
    span->end_ns = profi_known_time(collector, thread, entry->value);
    finish_if_left(collector, thread, span);
}
