#include "report/page_detail.h"

#include <stdlib.h>

#define MOST_NEAREST 60000
#define MOST_LONGEST 10000

typedef uint64_t rank_function(const profi_detail *detail, profi_period period);

static uint64_t distance_ns(const profi_detail *detail, profi_period period)
{
    const uint64_t *first = detail->times_ns, *end = first + detail->time_count, *next = first;
    while (next < end && *next < period.start_ns)
        next++;
    uint64_t to_next = next < end ? *next - PROFI_MIN(period.end_ns, *next) : PROFI_LATEST_NS;
    return next > first ? PROFI_MIN(period.start_ns - next[-1], to_next) : to_next;
}

static uint64_t shortness(const profi_detail *detail, profi_period period)
{
    (void)detail;
    return PROFI_LATEST_NS / (PROFI_MIN(profi_period_ns(period), PROFI_LATEST_NS) + 1);
}

uint64_t profi_detail_least_ns(const profi_detail *detail)
{
    return PROFI_LATEST_NS / PROFI_MAX(detail->longest.limit, 1);
}

void profi_detail_add_time(profi_detail *detail, uint64_t time_ns)
{
    if (detail->time_count == PROFI_DETAIL_MOST_TIMES)
        return;
    size_t at = detail->time_count++;
    for (; at && detail->times_ns[at - 1] > time_ns; at--)
        detail->times_ns[at] = detail->times_ns[at - 1];
    detail->times_ns[at] = time_ns;
}

/* The limit falls by an eighth or more each time, so no trace makes this happen often. */
static void lower_limit(const profi_detail *detail, profi_slice_pool *pool, rank_function *rank)
{
    profi_page_slice *all = pool->slices.items;
    uint64_t highest = 0;
    for (size_t i = 0; i < pool->slices.count; i++)
        highest = PROFI_MAX(highest, rank(detail, all[i].period));
    pool->limit = highest - highest / 8;
    size_t kept = 0;
    for (size_t i = 0; i < pool->slices.count; i++)
        if (rank(detail, all[i].period) < pool->limit)
            all[kept++] = all[i];
    pool->slices.count = kept;
}

static void keep(profi_detail *detail, profi_slice_pool *pool, const profi_page_slice *slice)
{
    profi_page_slice *copy = profi_vector_push(&pool->slices, sizeof *copy);
    if (copy)
        *copy = *slice;
    detail->out_of_memory |= !copy;
}

PROFI_INLINE void offer(profi_detail *detail, profi_slice_pool *pool, rank_function *rank,
                        size_t most, const profi_page_slice *slice)
{
    if (rank(detail, slice->period) >= pool->limit)
        return;
    keep(detail, pool, slice);
    if (pool->slices.count > most)
        lower_limit(detail, pool, rank);
}

void profi_detail_offer(profi_detail *detail, const profi_page_slice *slice)
{
    if (!detail->time_count)
        profi_detail_add_time(detail, slice->period.start_ns);
    detail->offered++;
    offer(detail, &detail->nearest, distance_ns, MOST_NEAREST, slice);
    offer(detail, &detail->longest, shortness, MOST_LONGEST, slice);
}

static int in_drawing_order(const void *left, const void *right)
{
    const profi_page_slice *a = left, *b = right;
    if (a->track != b->track)
        return PROFI_ORDER(a->track, b->track);
    if (a->period.start_ns != b->period.start_ns)
        return PROFI_ORDER(a->period.start_ns, b->period.start_ns);
    if (a->period.end_ns != b->period.end_ns)
        return PROFI_ORDER(b->period.end_ns, a->period.end_ns);
    return PROFI_ORDER(a->path ? a->path->id : 0, b->path ? b->path->id : 0);
}

const profi_vector *profi_detail_finish(profi_detail *detail)
{
    const profi_page_slice *longest = detail->longest.slices.items;
    for (size_t i = 0; i < detail->longest.slices.count; i++)
        if (distance_ns(detail, longest[i].period) >= detail->nearest.limit)
            keep(detail, &detail->nearest, &longest[i]);
    profi_vector *all = &detail->nearest.slices;
    if (all->count)
        qsort(all->items, all->count, sizeof *longest, in_drawing_order);
    return all;
}

void profi_detail_free(profi_detail *detail)
{
    profi_vector_free(&detail->nearest.slices);
    profi_vector_free(&detail->longest.slices);
}
