/* The newest launches, by correlation id. A launch is kept after its records have come, since a
 * graph gives any number of them, and for as long as it still awaits them. */
#ifndef PROFI_LAUNCHES_H
#define PROFI_LAUNCHES_H

#include "core/paths.h"

#define PROFI_LAUNCH_BUCKET_BITS 18
#define PROFI_LAUNCHES_KEPT (1U << PROFI_LAUNCH_BUCKET_BITS)
#define PROFI_LAUNCHES_AHEAD 6 /* spare slots, so that any may look this far ahead */
#define PROFI_MAX_LAUNCHES (PROFI_LAUNCHES_KEPT << 2)

typedef struct {
    const profi_path *path;
    struct profi_instance *owner;  /* until settled */
    struct profi_instance *ranges; /* likewise: the share of the thread's other regions */
    uint64_t start_ns;
    uint32_t call_ns, ticket; /* once returned */
    uint32_t thread;
    uint32_t correlation;
    uint32_t older_in_bucket;
    uint32_t next_in_lane;
    uint32_t flags;
} profi_launch;

/* The collector's flags, above those of the log. */
enum {
    PROFI_LAUNCH_RETURNED = 1 << 8,
    PROFI_LAUNCH_HAS_RECORD = 1 << 9,
    PROFI_LAUNCH_UNSETTLED = 1 << 10,
    PROFI_LAUNCH_MISSING = 1 << 11,
    PROFI_LAUNCH_REPORTED = 1 << 12,
    PROFI_LAUNCH_FLAWED = 1 << 13, /* a record had bad times */
    PROFI_LAUNCH_REPLAYS = 1 << 14
};

/* All zero is an empty table. */
typedef struct {
    profi_launch *slots; /* from 1 */
    uint32_t *buckets;
    uint32_t capacity;
    uint32_t used; /* the slots past this one have never been touched */
    uint32_t hand; /* the slot that was filled last */
    uint32_t unsettled;
} profi_launches;

/* Returns the slot of a new, unsettled launch, which replaces the oldest settled one; 0 if none. */
uint32_t profi_launches_add(profi_launches *launches, uint32_t correlation);
void profi_launches_free(profi_launches *launches);
uint64_t profi_launches_bytes(const profi_launches *launches);

/* Ids rise, so neighbours in time stay neighbours in memory. */
static inline uint32_t *profi_launches_bucket(const profi_launches *launches, uint32_t correlation)
{
    uint32_t folded = correlation ^ correlation >> PROFI_LAUNCH_BUCKET_BITS;
    return &launches->buckets[folded % PROFI_LAUNCHES_KEPT];
}

/* The newest launch with this id, or NULL. */
static inline profi_launch *profi_launches_find(const profi_launches *launches,
                                                uint32_t correlation)
{
    if (!launches->capacity || !correlation)
        return NULL;
    const uint32_t *bucket = profi_launches_bucket(launches, correlation);
    uint32_t slot = *bucket;
    profi_prefetch_ahead(bucket);
    profi_prefetch_ahead(&launches->slots[slot]);
    while (slot && launches->slots[slot].correlation != correlation)
        slot = launches->slots[slot].older_in_bucket;
    return slot ? &launches->slots[slot] : NULL;
}

static inline void profi_launches_settle(profi_launches *launches, profi_launch *launch)
{
    launch->flags &= ~(uint32_t)PROFI_LAUNCH_UNSETTLED;
    launch->owner = launch->ranges = NULL;
    launches->unsettled--;
}

#endif
