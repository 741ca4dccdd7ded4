#include "analysis/idle/history.h"

#include <stdlib.h>

#define THREAD_BYTES 1024 /* what a thread counts for, so that dead ones are dropped in time */
#define MOST_SHARES 16384
#define STARTS (UINT64_C(1) << 32)

/* A boundary is the start or end of an instance. It is kept as a period so that it can be sorted:
 * `start_ns` is its time, and `end_ns` codes the path before it. Of boundaries at one time, the one
 * that happened first has the lowest code: the innermost end, or else the outermost start. */
static profi_period start_of(const profi_region *region)
{
    return (profi_period){region->start_ns, STARTS + region->path->parent->id};
}

static profi_period end_of(const profi_region *region)
{
    return (profi_period){region->start_ns + region->host_ns, UINT32_MAX - region->path->id};
}

static uint32_t path_before(uint64_t code)
{
    return (uint32_t)(code >= STARTS ? code - STARTS : UINT32_MAX - code);
}

profi_host_thread *profi_history_find_thread(profi_history *history, uint32_t id)
{
    uint32_t count = history->threads.count;
    profi_host_thread *thread = profi_map_ensure(&history->threads, id, sizeof *thread);
    history->bytes += (history->threads.count - count) * (size_t)THREAD_BYTES;
    if (thread) {
        thread->id = id;
        thread->active = true;
    }
    return history->recent[id % PROFI_COUNT(history->recent)] = thread;
}

static bool add_share(profi_history *history, profi_host_thread *thread, const profi_region *region)
{
    uint32_t name = region->path->name->id;
    profi_thread_share *share = profi_map_get(&thread->shares, name);
    if (PROFI_UNLIKELY(!share)) {
        if (history->share_count >= MOST_SHARES)
            return true;
        if (!(share = profi_map_emplace(&thread->shares, name, sizeof *share)))
            return false;
        history->share_count++;
    }
    if (!share->path || region->path->id < share->path->id)
        share->path = region->path;
    share->calls++;
    share->host_ns += region->host_ns;
    share->sync_ns += region->work.sync_ns;
    return true;
}

/* Threads that share out work each have a region of their own near the top of the tree. */
static bool is_near_top(const profi_path *path)
{
    const profi_path *parent = path->parent;
    return !path->recursive && (!parent->parent || !parent->parent->parent || parent->helpers);
}

bool profi_history_add_instance(profi_history *history, const profi_region *region, bool placed)
{
    profi_host_thread *thread = profi_history_thread(history, region->thread);
    if (!thread || (is_near_top(region->path) && !add_share(history, thread, region)))
        return false;
    if (!placed)
        return true;
    profi_vector *all = &thread->boundaries;
    if (all->count + 2 > all->capacity &&
        !profi_vector_reserve(all, sizeof(profi_period), all->count + 2))
        return false;
    profi_period *added = (profi_period *)all->items + all->count;
    added[0] = start_of(region);
    added[1] = end_of(region);
    all->count += 2;
    history->bytes += 2 * sizeof *added;
    return true;
}

bool profi_history_add_wait(profi_history *history, uint32_t thread_id, profi_host_wait wait)
{
    profi_host_thread *thread = profi_history_thread(history, thread_id);
    profi_host_wait *added = thread ? profi_vector_push(&thread->waits, sizeof wait) : NULL;
    if (!added)
        return false;
    *added = wait;
    history->bytes += sizeof wait;
    /* Waits mostly come in order, and then need no sort. */
    if (thread->sorted_waits + 1 == thread->waits.count &&
        (!thread->sorted_waits || added[-1].period.end_ns <= wait.period.end_ns))
        thread->sorted_waits++;
    return true;
}

static int by_end(const void *a, const void *b)
{
    return PROFI_ORDER(((const profi_host_wait *)a)->period.end_ns,
                       ((const profi_host_wait *)b)->period.end_ns);
}

/* Sorts the new waits, together with the old ones that they must go among. */
static void sort_waits(profi_host_thread *thread)
{
    profi_host_wait *waits = thread->waits.items;
    size_t from = thread->sorted_waits, count = thread->waits.count;
    uint64_t earliest_ns = UINT64_MAX;
    for (size_t i = from; i < count; i++)
        earliest_ns = PROFI_MIN(earliest_ns, waits[i].period.end_ns);
    while (from && waits[from - 1].period.end_ns > earliest_ns)
        from--;
    if (from < count)
        qsort(waits + from, count - from, sizeof *waits, by_end);
    thread->sorted_waits = count;
}

bool profi_history_sort(profi_history *history)
{
    profi_host_thread *thread;
    for (uint32_t cursor = 0; (thread = profi_map_next(&history->threads, &cursor));) {
        profi_vector *all = &thread->boundaries;
        if (!profi_periods_sort_rest(all, thread->sorted_boundaries, &history->scratch))
            return false;
        thread->sorted_boundaries = all->count;
        sort_waits(thread);
    }
    return true;
}

/* Threads themselves are dropped only when they are most of the history, since their shares go with
 * them. */
static bool is_crowded(const profi_history *history)
{
    return history->threads.count * (size_t)THREAD_BYTES > history->bytes / 2;
}

/* How many of a thread's `count` items of one kind the next shortening forgets. */
static size_t to_forget(const profi_history *history, const profi_host_thread *thread, size_t count,
                        size_t item_bytes)
{
    if (!thread->active || is_crowded(history))
        return count;
    return count * item_bytes < history->bytes / history->threads.count / 4 ? 0 : count / 2;
}

/* A little past what is forgotten, so that the gap across that time keeps its regions. */
static size_t with_margin(size_t count)
{
    return count + count / 4;
}

static uint64_t horizon_of(const profi_history *history, const profi_host_thread *thread)
{
    if (!thread->launched_ns || !thread->active || is_crowded(history))
        return thread->launched_ns ? thread->launched_ns + 1 : 0;
    const profi_period *boundaries = thread->boundaries.items;
    const profi_host_wait *waits = thread->waits.items;
    size_t boundary = to_forget(history, thread, thread->boundaries.count, sizeof *boundaries);
    size_t wait = to_forget(history, thread, thread->waits.count, sizeof *waits);
    return PROFI_MAX(boundary ? boundaries[with_margin(boundary)].start_ns : 0,
                     wait ? waits[with_margin(wait)].period.end_ns : 0);
}

uint64_t profi_history_next_horizon(const profi_history *history)
{
    uint64_t ns = 0;
    const profi_host_thread *thread;
    for (uint32_t cursor = 0; (thread = profi_map_next(&history->threads, &cursor));) {
        uint64_t own_ns = horizon_of(history, thread);
        ns = PROFI_MAX(ns, own_ns);
    }
    return ns;
}

static void drop_first(profi_vector *items, size_t count, size_t item_bytes)
{
    items->count -= count;
    if (count)
        memmove(items->items, (char *)items->items + count * item_bytes, items->count * item_bytes);
    if (!items->count)
        profi_vector_free(items);
}

static void free_thread(void *pointer)
{
    profi_host_thread *thread = pointer;
    profi_vector_free(&thread->boundaries);
    profi_vector_free(&thread->waits);
    profi_map_free(&thread->shares, free);
    free(thread);
}

static size_t shorten_thread(const profi_history *history, profi_host_thread *thread)
{
    const size_t boundary = sizeof(profi_period), wait = sizeof(profi_host_wait);
    size_t count = to_forget(history, thread, thread->boundaries.count, boundary);
    if (count)
        thread->forgotten_ns = ((const profi_period *)thread->boundaries.items)[count - 1].start_ns;
    drop_first(&thread->boundaries, count, boundary);
    drop_first(&thread->waits, to_forget(history, thread, thread->waits.count, wait), wait);
    thread->sorted_boundaries = thread->boundaries.count;
    thread->sorted_waits = thread->waits.count;
    thread->boundary_cursor = thread->wait_cursor = 0;
    return thread->boundaries.count * boundary + thread->waits.count * wait;
}

void profi_history_shorten(profi_history *history)
{
    if (is_crowded(history)) {
        profi_history_free(history);
        return;
    }
    size_t bytes = 0;
    profi_host_thread *thread;
    for (uint32_t cursor = 0; (thread = profi_map_next(&history->threads, &cursor));) {
        bytes += THREAD_BYTES + shorten_thread(history, thread);
        thread->active = false;
    }
    history->bytes = bytes;
    memset(history->recent, 0, sizeof history->recent); /* so that a record marks its thread */
}

void profi_history_forget_times(profi_history *history)
{
    profi_host_thread *thread;
    for (uint32_t cursor = 0; (thread = profi_map_next(&history->threads, &cursor));) {
        profi_vector_free(&thread->boundaries);
        profi_vector_free(&thread->waits);
        *thread = (profi_host_thread){thread->id, .shares = thread->shares};
    }
    profi_vector_free(&history->scratch);
    history->bytes = history->threads.count * (size_t)THREAD_BYTES;
}

/* The index of the first boundary at or after `ns`. Searches come nearly in order of time. */
static size_t seek(profi_host_thread *thread, uint64_t ns)
{
    const profi_period *all = thread->boundaries.items;
    size_t at = thread->boundary_cursor;
    while (at < thread->boundaries.count && all[at].start_ns < ns)
        at++;
    while (at && all[at - 1].start_ns >= ns)
        at--;
    return thread->boundary_cursor = at;
}

bool profi_history_path_before(profi_host_thread *thread, uint64_t ns, uint64_t until_ns,
                               uint32_t *path_id)
{
    const profi_period *all = thread->boundaries.items;
    size_t first = seek(thread, ns), count = thread->boundaries.count;
    if (first == count || all[first].start_ns > until_ns)
        return false;
    uint64_t code = all[first].end_ns;
    for (size_t at = first + 1; at < count && all[at].start_ns == all[first].start_ns; at++)
        code = PROFI_MIN(code, all[at].end_ns);
    *path_id = path_before(code);
    return true;
}

uint64_t profi_history_step_back(profi_host_thread *thread, uint64_t from_ns, uint64_t end_ns,
                                 uint32_t *path_id)
{
    size_t at = seek(thread, end_ns);
    uint64_t ns = at ? ((const profi_period *)thread->boundaries.items)[at - 1].start_ns : 0;
    if (ns <= from_ns)
        return from_ns;
    profi_history_path_before(thread, ns, ns, path_id);
    return ns;
}

/* Of two records of one call, the one that tells of pageable memory says more. */
static bool is_longer(const profi_host_wait *a, const profi_host_wait *b)
{
    uint64_t of_a = profi_period_ns(a->period), of_b = profi_period_ns(b->period);
    return of_a != of_b ? of_a > of_b : a->cause == PROFI_WAIT_PAGEABLE_COPY;
}

profi_waits profi_history_waits(profi_host_thread *thread, profi_period period)
{
    const profi_host_wait *all = thread->waits.items;
    size_t at = thread->wait_cursor, count = thread->waits.count;
    while (at < count && all[at].period.end_ns < period.start_ns)
        at++;
    while (at && all[at - 1].period.end_ns >= period.start_ns)
        at--;
    thread->wait_cursor = at;
    profi_waits found = {0};
    for (; at < count && all[at].period.start_ns < period.end_ns; at++) {
        if (!found.longest || is_longer(&all[at], found.longest))
            found.longest = &all[at];
        uint64_t from_ns = PROFI_MAX(all[at].period.start_ns, period.start_ns);
        found.blocked_ns +=
            PROFI_MAX(PROFI_MIN(all[at].period.end_ns, period.end_ns), from_ns) - from_ns;
    }
    return found;
}

void profi_history_free(profi_history *history)
{
    profi_map_free(&history->threads, free_thread);
    profi_vector_free(&history->scratch);
    *history = (profi_history){0};
}
