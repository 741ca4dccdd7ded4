#include "collect/regions.h"

#include "cuda/gauges.h"

#include <stdlib.h>

#define LAST_INSTANCE_COST (sizeof(profi_instance) + PROFI_ROW_OVERHEAD)
#define NAMES_IN_CACHE 1024 /* past so many, their entries are worth a prefetch */
#define MOST_OPEN 65536     /* ranges, and as many spans */

typedef struct {
    profi_known_thread *thread;
    profi_instance *instance;
} open_range;

/* The last instance of each name. */

/* For a name that is not in `last` yet. If the budget has no room for the thread's own entry, the
 * instance goes in the table that all threads share. */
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

static void remember_for_thread(profi_collector *collector, profi_known_thread *thread,
                                profi_instance *instance)
{
    remember(collector, thread->log ? &thread->last : &collector->shared_last, instance);
}

static bool ended_later(const profi_instance *a, const profi_instance *b)
{
    return a->region.start_ns + a->region.host_ns > b->region.start_ns + b->region.host_ns;
}

void profi_regions_end_thread(profi_collector *collector, profi_known_thread *thread)
{
    profi_instance *instance;
    for (uint32_t cursor = 0; (instance = profi_map_next(&thread->last, &cursor));) {
        profi_budget_refund(&collector->recorder->budget, PROFI_FOR_DETAILS, LAST_INSTANCE_COST);
        const profi_instance *kept =
            profi_map_get(&collector->shared_last, instance->region.path->name->id);
        if (!kept || ended_later(instance, kept))
            remember(collector, &collector->shared_last, instance);
        profi_instance_release(&collector->instances, instance);
    }
    profi_map_free(&thread->last, NULL);
}

profi_instance *profi_regions_last(const profi_collector *collector, const prof_name *name,
                                   uint32_t thread_id)
{
    profi_instance *newest = profi_map_get(&collector->shared_last, name->id);
    for (size_t i = 0; i < collector->threads.count; i++) {
        const profi_known_thread *thread = profi_known_at(collector, i);
        profi_instance *instance = profi_map_get(&thread->last, name->id);
        if (instance && thread->id == thread_id)
            return instance;
        if (instance && (!newest || ended_later(instance, newest)))
            newest = instance;
    }
    return newest;
}

/* Device memory, while it is tracked. */

static void raise_peak(profi_instance *instance, uint64_t bytes)
{
    instance->memory[PROFI_PEAK_BYTES] = PROFI_MAX(instance->memory[PROFI_PEAK_BYTES], bytes);
}

void profi_on_memory(profi_collector *collector, profi_known_thread *thread,
                     const profi_entry *entry)
{
    uint64_t flags = profi_entry_number(entry), bytes = flags >> PROFI_MEMORY_FLAG_BITS;
    bool freed = flags & PROFI_MEMORY_FREED;
    collector->device_bytes += freed ? 0 - PROFI_MIN(bytes, collector->device_bytes) : bytes;
    profi_instance *owner = profi_known_owner(thread);
    if (owner) {
        owner->memory[freed ? PROFI_FREED_BYTES : PROFI_ALLOCATED_BYTES] += bytes;
        owner->memory[PROFI_MANAGED_BYTES] += !freed && flags & PROFI_MEMORY_MANAGED ? bytes : 0;
    }
    for (size_t i = 0; !freed && i < collector->threads.count; i++) {
        const profi_known_thread *any = profi_known_at(collector, i);
        if (any->innermost)
            raise_peak(any->innermost, collector->device_bytes);
        for (size_t at = 0; at < any->ranges.count; at++)
            raise_peak(profi_vector_pointer(&any->ranges, at), collector->device_bytes);
    }
}

static void open_memory(const profi_collector *collector, profi_instance *instance)
{
    instance->tracks_memory = true;
    for (int i = 0; i < PROFI_MEMORY_FIGURES; i++)
        instance->memory[i] = 0;
    raise_peak(instance, collector->device_bytes);
}

/* `to` may be NULL. */
static void pass_memory(const profi_instance *from, profi_instance *to)
{
    for (int i = 0; to && i < PROFI_MEMORY_FIGURES; i++)
        if (i == PROFI_PEAK_BYTES)
            raise_peak(to, from->memory[i]);
        else
            to->memory[i] += from->memory[i];
}

static void close_memory(profi_collector *collector, profi_instance *instance)
{
    static const char *const counters[PROFI_MEMORY_FIGURES] = {
        "device_memory.peak_bytes", "device_memory.allocated_bytes", "device_memory.freed_bytes",
        "device_memory.managed_bytes"};
    bool known = collector->tracks_memory && profi_allocations_held().known;
    for (int i = 0; known && i < PROFI_MEMORY_FIGURES; i++) {
        const prof_name *name = profi_names_counter(&collector->recorder->names, counters[i],
                                                    PROF_COUNTER_UNSIGNED_INT);
        if (name)
            profi_instance_add_value(&collector->instances, instance, name,
                                     (profi_value){.u = instance->memory[i]});
        else
            profi_collector_lose(collector, PROFI_LOST_NO_ROOM, 1);
    }
    pass_memory(instance, instance->parent);
}

/* The steps that every sort of region takes. */

static PROFI_NOINLINE const profi_path *
catch_all_path(profi_collector *collector, const profi_instance *parent, prof_name *name)
{
    bool recursive = false;
    for (; parent; parent = parent->parent)
        recursive |= parent->region.path->name == name;
    if (name != collector->recorder->names.other)
        profi_names_fold(&collector->recorder->names);
    return profi_paths_catch_all(&collector->paths, name, recursive);
}

/* NULL if there is no room for it. */
static const profi_path *path_for(profi_collector *collector, const profi_instance *parent,
                                  prof_name *name)
{
    const profi_path *path =
        profi_paths_child(&collector->paths, profi_path_or_root(collector, parent), name);
    return PROFI_LIKELY(path) ? path : catch_all_path(collector, parent, name);
}

static void stamp(profi_collector *collector, profi_known_thread *thread, profi_instance *instance,
                  uint64_t ticks)
{
    instance->region.start_ns = profi_known_time(collector, thread, ticks);
    instance->region.thread = thread->id;
    if (PROFI_UNLIKELY(collector->tracks_memory))
        open_memory(collector, instance);
    collector->instances.boundaries++;
}

/* Opens the thread's new innermost region. Without a path or memory, the loss is counted and the
 * result is NULL, but the region still pairs with its stop. */
static profi_instance *push(profi_collector *collector, profi_known_thread *thread,
                            const profi_path *path, uint64_t ticks, bool unlisted)
{
    profi_instance *instance = thread->untracked || !path
                                   ? NULL
                                   : profi_instance_open(&collector->instances, thread->innermost,
                                                         path, collector->tracing);
    thread->depth++;
    if (PROFI_UNLIKELY(!instance)) {
        profi_collector_lose(collector, PROFI_LOST_NO_ROOM, 1);
        thread->untracked++;
        return NULL;
    }
    instance->unlisted = unlisted;
    stamp(collector, thread, instance, ticks);
    return thread->innermost = instance;
}

void profi_regions_finish(profi_collector *collector, profi_known_thread *thread,
                          profi_instance *instance, profi_pair *pair, uint64_t end_ns)
{
    instance->region.host_ns = end_ns - PROFI_MIN(instance->region.start_ns, end_ns);
    if (PROFI_UNLIKELY(instance->graphs.count))
        instance->unlisted =
            profi_graphs_take_region(&collector->graphs, &thread->captures, instance);
    if (PROFI_UNLIKELY(instance->tracks_memory))
        close_memory(collector, instance);
    if (PROFI_LIKELY(!instance->unlisted))
        remember_for_thread(collector, thread, instance);
    profi_instance_close(&collector->instances, instance, pair);
}

/* Ranges and spans. */

/* Opens a range or span. Without room, it counts a loss and returns NULL. */
static profi_instance *open_detached(profi_collector *collector, profi_known_thread *thread,
                                     prof_name *name, uint64_t ticks, bool has_room)
{
    const profi_path *path = has_room ? path_for(collector, NULL, name) : NULL;
    profi_instance *instance =
        path ? profi_instance_open(&collector->instances, NULL, path, collector->tracing) : NULL;
    if (!instance) {
        profi_collector_lose(collector, PROFI_LOST_NO_ROOM, 1);
        return NULL;
    }
    instance->region.detached = true;
    stamp(collector, thread, instance, ticks);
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
    profi_regions_finish(collector, range->thread, range->instance, NULL,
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
        push(collector, thread, around, entry->value, true);
        return;
    }
    /* Spans that a thread enters together take one level of the tree for each distinct name. */
    prof_name *name = (prof_name *)span->region.path->name;
    const profi_path *path = outer && outer->role == PROFI_ROLE_VISIT && path_named(around, name)
                                 ? around
                                 : path_for(collector, outer, name);
    bool reenters = is_in(thread, span);
    profi_instance *visit = push(collector, thread, path, entry->value, true);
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
    profi_regions_finish(collector, thread, span, NULL, span->end_ns);
}

static void leave_span(profi_collector *collector, profi_known_thread *thread,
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
        pass_memory(visit, visit->reenters ? NULL : span);
        pass_memory(visit, visit->parent);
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

/* A thread's nested regions, and what happens inside them. */

void profi_on_start(profi_collector *collector, profi_known_thread *thread,
                    const profi_entry *entry)
{
    profi_instance *parent = thread->innermost;
    const profi_path *outer = profi_path_or_root(collector, parent);
    const profi_path *path = path_for(collector, parent, profi_entry_subject(entry));
    if (push(collector, thread, path ? path : outer, entry->value, !path) && PROFI_UNLIKELY(!path))
        profi_collector_lose(collector, PROFI_LOST_NO_ROOM, 1);
}

/* Returns NULL if nothing is left to close: for a span, or a region that was not tracked. */
static profi_instance *pop(profi_collector *collector, profi_known_thread *thread)
{
    thread->depth--;
    if (PROFI_UNLIKELY(thread->untracked)) {
        thread->untracked--;
        return NULL;
    }
    profi_instance *instance = thread->innermost;
    thread->innermost = instance->parent;
    collector->instances.boundaries++;
    if (PROFI_LIKELY(instance->role != PROFI_ROLE_VISIT))
        return instance;
    leave_span(collector, thread, instance);
    return NULL;
}

void profi_on_stop(profi_collector *collector, profi_known_thread *thread, const profi_entry *entry)
{
    profi_pair *pair = profi_entry_subject(entry);
    profi_instance *instance = pop(collector, thread);
    if (PROFI_LIKELY(instance))
        profi_regions_finish(collector, thread, instance, pair,
                             profi_known_time(collector, thread, entry->value));
    else if (pair)
        profi_pair_release(pair);
}

void profi_on_past_stop(profi_collector *collector, profi_known_thread *thread,
                        const profi_entry *entry)
{
    profi_instance *instance = pop(collector, thread);
    if (!instance)
        return;
    instance->region.detached = true;
    profi_regions_finish(collector, thread, instance, NULL,
                         profi_clock_ns(&collector->clock, entry->value));
}

void profi_on_value(profi_collector *collector, profi_known_thread *thread,
                    const profi_entry *entry)
{
    profi_instance *open = thread->innermost;
    if (!thread->untracked)
        profi_instance_add_value(&collector->instances,
                                 open->role == PROFI_ROLE_VISIT ? open->span : open,
                                 profi_entry_subject(entry), (profi_value){.u = entry->value});
}

void profi_on_sync(profi_collector *collector, profi_known_thread *thread, const profi_entry *entry)
{
    profi_instance *owner = profi_known_owner(thread);
    uint64_t end_ns = profi_known_time(collector, thread, entry->value + profi_entry_number(entry));
    uint64_t start_ns = profi_clock_ns(&collector->clock, entry->value);
    start_ns = PROFI_MIN(PROFI_MAX(start_ns, owner ? owner->region.start_ns : 0), end_ns);
    profi_sync sync = {profi_path_or_root(collector, owner), start_ns, end_ns - start_ns,
                       thread->id};
    if (owner)
        owner->region.work.sync_ns += sync.ns;
    PROFI_EMIT(&collector->sink, sync, &sync);
}

void profi_on_disturbed(profi_collector *collector, profi_known_thread *thread,
                        const profi_entry *entry)
{
    profi_instance *owner = profi_known_owner(thread);
    if (owner)
        owner->region.work.disturbed++;
    PROFI_EMIT(&collector->sink, other_work, profi_path_or_root(collector, owner),
               profi_known_time(collector, thread, entry->value), &(profi_work){.disturbed = 1});
}

void profi_regions_note_gap(profi_collector *collector, profi_known_thread *thread, uint32_t depth)
{
    while (thread->depth > depth) {
        profi_instance *instance = pop(collector, thread);
        if (instance)
            profi_instance_abandon(&collector->instances, instance);
    }
    /* Launches and values may be among what is missing. */
    for (profi_instance *open = thread->innermost; open; open = open->parent)
        profi_instance_note_gap(open);
}

/* Leaves. */

/* With many names, each step from a name to its path or last instance misses the cache. Taking a
 * step for all the leaves at once lets the misses overlap. */
static void prefetch_names(const profi_known_thread *thread, const profi_entry *entry)
{
    const prof_name *names[PROFI_MOST_LEAVES];
    size_t count = 0;
    for (; count < PROFI_MOST_LEAVES && profi_entry_starts_leaf(entry, thread->published);
         entry += 2)
        __builtin_prefetch(names[count++] = profi_entry_subject(entry));
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(names[i]->first_path);
        __builtin_prefetch(
            (const void *)((uintptr_t)names[i]->first_path + sizeof(profi_path) - 1));
        __builtin_prefetch(&thread->last.slots[profi_map_home(&thread->last, names[i]->id)]);
    }
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(profi_map_get(&thread->last, names[i]->id), 1);
}

static size_t take_leaves(profi_collector *collector, profi_known_thread *thread,
                          profi_entry *entry, uint64_t last_ticks, profi_leaf *leaves)
{
    const profi_path *outer = profi_path_or_root(collector, thread->innermost);
    const profi_entry *published = thread->published;
    const profi_clock clock = collector->clock;
    uint64_t now_ns = thread->now_ns;
    size_t count = 0;
    for (; count < PROFI_MOST_LEAVES && profi_entry_starts_leaf(entry, published) &&
           entry[1].value <= last_ticks;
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
    thread->now_ns = now_ns;
    return count;
}

/* Keeps the leaf in a new instance, which needs no reporting. */
static PROFI_NOINLINE void remember_anew(profi_collector *collector, profi_known_thread *thread,
                                         const profi_leaves *leaves, const profi_leaf *leaf)
{
    profi_instance *instance =
        profi_instance_open(&collector->instances, NULL, leaf->path, leaves->traced);
    if (!instance) {
        profi_collector_lose(collector, PROFI_LOST_NO_ROOM, 1);
        return;
    }
    profi_vector values = instance->region.values;
    instance->region = profi_leaf_region(leaves, leaf);
    instance->region.values = values;
    instance->role = PROFI_ROLE_LEAF;
    instance->awaited = 0;
    instance->holders++;
    remember_for_thread(collector, thread, instance);
    profi_instance_release(&collector->instances, instance);
}

/* A leaf can overwrite the last leaf of its name, because prof_read_last keeps an instance
 * across a pass only while that instance awaits something. */
static void remember_leaves(profi_collector *collector, profi_known_thread *thread,
                            const profi_leaves *leaves)
{
    for (const profi_leaf *leaf = leaves->items; leaf < leaves->items + leaves->count; leaf++) {
        profi_instance *last = profi_map_get(&thread->last, leaf->path->name->id);
        if (PROFI_UNLIKELY(!last || last->role != PROFI_ROLE_LEAF ||
                           last->region.own_work_whole != leaves->traced)) {
            remember_anew(collector, thread, leaves, leaf);
            continue;
        }
        last->region.path = leaf->path;
        last->region.start_ns = leaf->start_ns;
        last->region.host_ns = leaf->host_ns;
    }
}

size_t profi_regions_read_leaves(profi_collector *collector, profi_known_thread *thread,
                                 profi_entry *entry, uint64_t last_ticks)
{
    if (thread->untracked || collector->tracks_memory)
        return 0;
    if (thread->last.count > NAMES_IN_CACHE)
        prefetch_names(thread, entry);
    profi_leaf items[PROFI_MOST_LEAVES];
    profi_leaves leaves = {items, take_leaves(collector, thread, entry, last_ticks, items),
                           thread->id, collector->tracing};
    remember_leaves(collector, thread, &leaves);
    profi_sink_give_leaves(&collector->sink, &leaves);
    return leaves.count;
}
