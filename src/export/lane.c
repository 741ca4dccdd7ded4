#include "export/lane.h"

#include <string.h>

#define KEPT_APART ((size_t)2 * PROF_MAX_DEPTH)

/* In order of time, and none overlaps another. */
typedef struct {
    profi_period span;
    uint32_t depth;
} stretch;

/* A region that is still to come begins where the depth rises, so those gaps stay open. */
static void join_oldest(profi_vector *taken)
{
    stretch *all = taken->items, *last = all;
    for (const stretch *next = all + 1; next < all + KEPT_APART; next++) {
        *++last = *next;
        for (; last > all && last->depth <= last[-1].depth; last--)
            last[-1] = (stretch){{last[-1].span.start_ns, last->span.end_ns}, last->depth};
    }
    size_t newer = taken->count - KEPT_APART;
    memmove(last + 1, all + KEPT_APART, newer * sizeof *all);
    taken->count = (size_t)(last + 1 - all) + newer;
}

bool profi_lane_take(profi_lane *lane, profi_period span, uint32_t depth)
{
    profi_vector *taken = &lane->taken;
    if (PROFI_UNLIKELY(taken->count == 2 * KEPT_APART))
        join_oldest(taken);
    stretch *all = taken->items;
    size_t after = taken->count;
    while (after && all[after - 1].span.start_ns > span.end_ns)
        after--;
    size_t place = after;
    while (depth && place && all[place - 1].span.start_ns > span.start_ns &&
           all[place - 1].span.end_ns <= span.end_ns)
        place--;
    if (place && all[place - 1].span.end_ns > span.start_ns)
        return false;

    size_t later = taken->count - after;
    if (!profi_vector_push(taken, sizeof *all))
        return false;
    all = taken->items;
    if (later)
        memmove(all + place + 1, all + after, later * sizeof *all);
    all[place] = (stretch){span, depth};
    taken->count = place + 1 + later;
    return true;
}
