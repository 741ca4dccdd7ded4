#include "collect/launch_table.h"

#include <stdlib.h>

#define FEWEST_LAUNCHES 4096

/* Doubles the capacity. False at the limit, or without memory. */
static PROFI_NOINLINE bool grow(profi_launch_table *table)
{
    uint32_t *old = table->buckets, old_capacity = table->capacity;
    uint32_t capacity = old_capacity ? 2 * old_capacity : FEWEST_LAUNCHES;
    uint32_t *buckets = capacity <= PROFI_MOST_LAUNCHES ? calloc(capacity, sizeof *buckets) : NULL;
    if (!buckets || !profi_vector_extend(&table->slots, sizeof(profi_launch),
                                         1 + capacity + PROFI_LAUNCHES_AHEAD)) {
        free(buckets);
        return false;
    }
    table->buckets = buckets;
    table->capacity = capacity;
    for (uint32_t i = 0; i < old_capacity; i++) {
        for (uint32_t slot = old[i], next; slot; slot = next) {
            profi_launch *launch = profi_launch_at(table, slot);
            uint32_t *bucket = profi_launch_bucket(table, launch->correlation);
            next = launch->next_in_bucket;
            launch->next_in_bucket = *bucket;
            *bucket = slot;
        }
    }
    free(old);
    return true;
}

static bool must_stay(const profi_launch_table *table, const profi_launch *launch)
{
    const uint32_t done = PROFI_LAUNCH_KERNEL | PROFI_LAUNCH_HAS_RECORD;
    if (launch->flags & PROFI_LAUNCH_UNSETTLED)
        return true;
    return (launch->flags & (done | PROFI_LAUNCH_FLAWED)) != done && launch->path &&
           table->keeps_settled && table->added - launch->number < PROFI_LAUNCHES_KEPT;
}

/* After a lap in which most launches had to stay, the table grows, and the hand goes on into the
 * new half. If it cannot grow, the settled launches give way for one lap. */
static void end_lap(profi_launch_table *table)
{
    bool is_crowded = table->passed > table->capacity / 2;
    bool grew = is_crowded && grow(table);
    table->keeps_settled = (grew || !is_crowded) && table->capacity < PROFI_LAUNCHES_KEPT;
    table->passed = 0;
    if (!grew)
        table->hand = 0;
}

/* Moves the hand on to a slot that may be filled. */
static profi_launch *next_free(profi_launch_table *table)
{
    for (;; table->passed++) {
        if (PROFI_UNLIKELY(table->hand == table->capacity))
            end_lap(table);
        profi_launch *launch = (profi_launch *)table->slots.items + ++table->hand;
        if (!must_stay(table, launch))
            return launch;
    }
}

uint32_t profi_launch_add(profi_launch_table *table, uint32_t correlation)
{
    if (PROFI_UNLIKELY(table->unsettled >= table->capacity / 16 * 15) && !grow(table))
        return 0;
    profi_launch *launch = next_free(table);
    profi_prefetch_ahead(launch, sizeof *launch);
    uint32_t *link = profi_launch_link(table, launch->correlation);
    if (*link == table->hand)
        *link = launch->next_in_bucket;

    /* It takes the place in the chain of an earlier launch with the same id. */
    link = profi_launch_link(table, correlation);
    const profi_launch *earlier = profi_launch_at(table, *link);
    *launch = (profi_launch){.correlation = correlation,
                             .next_in_bucket = earlier ? earlier->next_in_bucket : 0,
                             .flags = PROFI_LAUNCH_UNSETTLED,
                             .number = table->added++};
    table->unsettled++;
    return *link = table->hand;
}

void profi_launch_table_free(profi_launch_table *table)
{
    profi_vector_free(&table->slots);
    free(table->buckets);
    *table = (profi_launch_table){0};
}
