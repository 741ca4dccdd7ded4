#include "collect/spans.h"

#include "collect/steps.h"

#include <stdlib.h>

#define MOST_OPEN 65536 /* ranges, and as many spans */

typedef struct {
    profi_known_thread *thread;
    profi_instance *instance;
} open_range;

/* Opens a range or span. Without room, it counts a loss and returns NULL. */
static profi_instance *open_detached(profi_collector *collector, profi_known_thread *thread,
                                     prof_name *name, uint64_t ticks, bool has_room)
{
    const profi_path *path = has_room ? profi_step_path(collector, NULL, name) : NULL;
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

static uint64_t next_id(profi_known_thread *thread)
{
    return profi_range_id(thread->log->serial, ++thread->ranges_started);
}

void profi_on_range_start(profi_collector *collector, profi_known_thread *thread,
                          const profi_entry *entry)
{
    uint64_t id = next_id(thread);
    bool has_room = collector->open_ranges.count < MOST_OPEN &&
                    profi_vector_reserve(&thread->ranges, sizeof(void *), thread->ranges.count + 1);
    open_range *range =
        has_room ? profi_map_emplace(&collector->open_ranges, id, sizeof *range) : NULL;
    profi_instance *instance =
        open_detached(collector, thread, profi_entry_subject(entry), entry->value, range != NULL);
    if (!range || !instance) {
        free(profi_map_remove(&collector->open_ranges, id));
        return;
    }
    *range = (open_range){thread, instance};
    profi_vector_push_pointer(&thread->ranges, instance);
}

void profi_on_range_end(profi_collector *collector, profi_known_thread *thread,
                        const profi_entry *entry)
{
    (void)thread;
    open_range *range = profi_map_remove(&collector->open_ranges, profi_entry_number(entry));
    if (!range)
        return;
    size_t at = range->thread->ranges.count - 1;
    while (profi_vector_pointer(&range->thread->ranges, at) != range->instance)
        at--;
    profi_vector_remove(&range->thread->ranges, sizeof(void *), at);
    collector->instances.boundaries++;
    profi_step_finish(collector, range->thread, range->instance, NULL,
                      profi_clock_ns(&collector->clock, entry->value));
    free(range);
}

void profi_on_span_begin(profi_collector *collector, profi_known_thread *thread,
                         const profi_entry *entry)
{
    uint64_t id = next_id(thread);
    profi_map *spans = &collector->open_spans;
    profi_instance *span =
        open_detached(collector, thread, profi_entry_subject(entry), entry->value,
                      spans->count < MOST_OPEN && profi_map_make_room(spans));
    if (!span)
        return;
    span->region.other_work_whole = false; /* a span belongs to no thread, so it has no others */
    span->visits = 0;
    span->has_ended = false;
    profi_map_put(spans, id, span);
}

/* The nearest path with that name, from `path` upward, or NULL. */
static const profi_path *path_named(const profi_path *path, const prof_name *name)
{
    while (path && path->name != name)
        path = path->parent;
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
    visit->role = PROFI_ROLE_VISIT;
    visit->span = span;
    visit->reenters = reenters;
    span->visits++;
    span->awaited++;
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
    profi_step_finish(collector, thread, span, NULL, span->end_ns);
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
    profi_instance *span = profi_map_remove(&collector->open_spans, profi_entry_number(entry));
    if (!span) {
        profi_collector_lose(collector, PROFI_LOST_REFUSED, 1);
        return;
    }
    span->has_ended = true;
    span->end_ns = profi_known_time(collector, thread, entry->value);
    finish_if_left(collector, thread, span);
}
