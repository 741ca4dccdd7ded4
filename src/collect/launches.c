#include "collect/launches.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define HUGE_PAGE_BYTES (2 * PROFI_MIB)

static bool allocate_table(profi_launches *launches)
{
    /* Address space only, until the hand gets there. */
    launches->slots =
        calloc(PROFI_MAX_LAUNCHES + 1 + PROFI_LAUNCHES_AHEAD, sizeof *launches->slots);
    launches->buckets = calloc(PROFI_LAUNCHES_KEPT, sizeof *launches->buckets);
    if (!launches->slots || !launches->buckets) {
        profi_launches_free(launches);
        return false;
    }
    /* A fresh page that is read and then written faults twice, and interrupts the other cores. */
    explicit_bzero(launches->buckets, PROFI_LAUNCHES_KEPT * sizeof *launches->buckets);
    /* The hand sweeps 16 MiB. A short run stays in the small pages at their start. */
    uintptr_t huge = ((uintptr_t)launches->slots / HUGE_PAGE_BYTES + 2) * HUGE_PAGE_BYTES;
    madvise((void *)huge, (uintptr_t)(launches->slots + PROFI_MAX_LAUNCHES) - huge, MADV_HUGEPAGE);
    launches->capacity = PROFI_LAUNCHES_KEPT;
    return true;
}

/* An id is in its bucket at most once. Takes it out, if it is in `only_slot` or that is 0. */
static uint32_t *forget_id(profi_launches *launches, uint32_t correlation, uint32_t only_slot)
{
    uint32_t *bucket = profi_launches_bucket(launches, correlation);
    for (uint32_t *link = bucket; *link; link = &launches->slots[*link].older_in_bucket) {
        const profi_launch *launch = &launches->slots[*link];
        if (launch->correlation == correlation) {
            if (!only_slot || *link == only_slot)
                *link = launch->older_in_bucket;
            break;
        }
    }
    return bucket;
}

uint32_t profi_launches_add(profi_launches *launches, uint32_t correlation)
{
    if (PROFI_UNLIKELY(!launches->capacity && !allocate_table(launches)))
        return 0;
    if (PROFI_UNLIKELY(launches->unsettled > launches->capacity / 4 * 3)) {
        if (launches->capacity < PROFI_MAX_LAUNCHES)
            launches->capacity *= 2;
        else if (launches->unsettled > PROFI_MAX_LAUNCHES / 16 * 15)
            return 0;
    }

    profi_launch *launch;
    do {
        launches->hand = launches->hand == launches->capacity ? 1 : launches->hand + 1;
        launch = &launches->slots[launches->hand];
    } while (launches->hand <= launches->used && launch->flags & PROFI_LAUNCH_UNSETTLED);
    profi_prefetch_ahead(launch);
    if (launches->hand <= launches->used)
        profi_prefetch_ahead(forget_id(launches, launch->correlation, launches->hand));
    else
        launches->used++;

    uint32_t *bucket = forget_id(launches, correlation, 0);
    profi_prefetch_ahead(bucket);
    *launch = (profi_launch){
        .correlation = correlation, .older_in_bucket = *bucket, .flags = PROFI_LAUNCH_UNSETTLED};
    *bucket = launches->hand;
    launches->unsettled++;
    return launches->hand;
}

void profi_launches_free(profi_launches *launches)
{
    free(launches->slots);
    free(launches->buckets);
    *launches = (profi_launches){0};
}

uint64_t profi_launches_bytes(const profi_launches *launches)
{
    if (!launches->capacity)
        return 0;
    return launches->used * sizeof *launches->slots +
           PROFI_LAUNCHES_KEPT * sizeof *launches->buckets;
}
