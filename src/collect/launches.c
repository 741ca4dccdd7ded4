#include "collect/launches.h"

#include "collect/helpers.h"
#include "collect/regions.h"
#include "collect/replays.h"
#include "collect/waits.h"
#include "cuda/poller.h"
#include "record/kernel_names.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define MOST_LAUNCHES (PROFI_LAUNCHES_KEPT << 2)
#define HUGE_PAGE_BYTES (2 * PROFI_MIB)
/* How long after its launch a kernel's record is awaited, if its batches came without it. */
#define GRACE_NS (2 * PROFI_SECOND)
/* A graph waits for a flush, since the kernels of conditional nodes reserve no record at launch. */
#define GRAPH_GRACE_NS (200 * PROFI_MS)
/* This is over a year. A few longer operations would add up to more than a trace can hold. */
#define LONGEST_OPERATION_NS (UINT64_C(1) << 55)
#define OWNERS_AHEAD 6
#define MOST_RECORDLESS_LAUNCHES 16
#define MOST_LAUNCHES_LISTED 1024 /* of a thread; this bounds the cost of a snapshot */

typedef struct profi_launch {
    const profi_path *path;
    const profi_stack *stack; /* or NULL */
    profi_instance *owner;    /* until settled */
    profi_instance *ranges;   /* likewise: the share of the thread's open ranges */
    uint64_t start_ns;
    uint64_t call_ns; /* once returned */
    uint32_t ticket;  /* likewise */
    uint32_t thread;
    uint32_t correlation;
    uint32_t older_in_bucket;
    uint32_t next_of_thread;
    uint32_t flags;
    uint32_t serial; /* how many launches its thread made before it */
} profi_launch;

/* The collector's flags, above those of the log. */
enum {
    LAUNCH_RETURNED = 1 << 20,
    LAUNCH_HAS_RECORD = 1 << 21,
    LAUNCH_UNSETTLED = 1 << 22,
    LAUNCH_MISSING = 1 << 23,
    LAUNCH_REPORTED = 1 << 24,
    LAUNCH_FLAWED = 1 << 25, /* a record had bad times */
    LAUNCH_REPLAYS = 1 << 26,
    LAUNCH_PAGEABLE = 1 << 27 /* the call is a wait, because it copies pageable memory */
};

/* The slots, the buckets and a batch are each swept in order, and are too large for the cache. */
PROFI_INLINE void prefetch_ahead(const void *item, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += PROFI_CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)item + PROFI_KIB + at), 1);
}

/* Ids rise, so neighbours in time stay neighbours in memory. */
static uint32_t *bucket_of(const profi_launch_table *launches, uint32_t correlation)
{
    uint32_t folded = correlation ^ correlation >> PROFI_LAUNCH_BUCKET_BITS;
    uint32_t *bucket = &launches->buckets[folded % PROFI_LAUNCHES_KEPT];
    prefetch_ahead(bucket, sizeof *bucket);
    return bucket;
}

static bool allocate_table(profi_launch_table *launches)
{
    /* A slot takes no physical memory until it is first filled. */
    launches->slots = calloc(MOST_LAUNCHES + 1 + OWNERS_AHEAD, sizeof *launches->slots);
    launches->buckets = calloc(PROFI_LAUNCHES_KEPT, sizeof *launches->buckets);
    if (!launches->slots || !launches->buckets) {
        profi_launches_free(launches);
        return false;
    }
    /* Touch the buckets now: a fresh page that is read and then written faults twice, and
     * interrupts the other cores. */
    explicit_bzero(launches->buckets, PROFI_LAUNCHES_KEPT * sizeof *launches->buckets);
    /* A long run sweeps 16 MiB of slots, so it gets huge pages. The first slots keep small pages,
     * so that a short run stays small. */
    uintptr_t huge = ((uintptr_t)launches->slots / HUGE_PAGE_BYTES + 2) * HUGE_PAGE_BYTES;
    madvise((void *)huge, (uintptr_t)(launches->slots + MOST_LAUNCHES) - huge, MADV_HUGEPAGE);
    launches->capacity = PROFI_LAUNCHES_KEPT;
    return true;
}

/* Takes the id out of its bucket, where it is at most once, and returns the bucket. If `only_slot`
 * is not 0, the id stays unless its launch is in that slot. */
static uint32_t *forget_id(profi_launch_table *launches, uint32_t correlation, uint32_t only_slot)
{
    uint32_t *bucket = bucket_of(launches, correlation);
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

/* Returns the slot of a new, unsettled launch, which replaces the oldest settled one; 0 if full. */
static uint32_t add_launch(profi_launch_table *launches, uint32_t correlation)
{
    if (PROFI_UNLIKELY(!launches->capacity && !allocate_table(launches)))
        return 0;
    if (PROFI_UNLIKELY(launches->unsettled > launches->capacity / 4 * 3)) {
        if (launches->capacity < MOST_LAUNCHES)
            launches->capacity *= 2;
        else if (launches->unsettled > MOST_LAUNCHES / 16 * 15)
            return 0;
    }

    profi_launch *launch;
    do {
        launches->hand = launches->hand == launches->capacity ? 1 : launches->hand + 1;
        launch = &launches->slots[launches->hand];
    } while (launches->hand <= launches->used && launch->flags & LAUNCH_UNSETTLED);
    prefetch_ahead(launch, sizeof *launch);
    if (launches->hand <= launches->used)
        forget_id(launches, launch->correlation, launches->hand);
    else
        launches->used++;

    uint32_t *bucket = forget_id(launches, correlation, 0);
    *launch = (profi_launch){
        .correlation = correlation, .older_in_bucket = *bucket, .flags = LAUNCH_UNSETTLED};
    *bucket = launches->hand;
    launches->unsettled++;
    return launches->hand;
}

/* The newest launch with this id, or NULL. */
static profi_launch *find_launch(const profi_launch_table *launches, uint32_t correlation)
{
    if (!launches->capacity || !correlation)
        return NULL;
    const uint32_t *bucket = bucket_of(launches, correlation);
    uint32_t slot = *bucket;
    while (slot && launches->slots[slot].correlation != correlation)
        slot = launches->slots[slot].older_in_bucket;
    return slot ? &launches->slots[slot] : NULL;
}

void profi_launches_free(profi_launch_table *launches)
{
    free(launches->slots);
    free(launches->buckets);
    *launches = (profi_launch_table){0};
}

uint64_t profi_launches_bytes(const profi_launch_table *launches)
{
    if (!launches->capacity)
        return 0;
    return launches->used * sizeof *launches->slots +
           PROFI_LAUNCHES_KEPT * sizeof *launches->buckets;
}

static profi_launch *launch_at(const profi_collector *collector, uint32_t slot)
{
    return slot ? &collector->launches.slots[slot] : NULL;
}

/* With a region around each launch, thousands of instances wait, and most have left the cache. */
PROFI_INLINE void prefetch_later_launches(const profi_launch *launch)
{
    prefetch_ahead(launch, sizeof *launch);
    const profi_launch *later = launch + OWNERS_AHEAD;
    if (later->owner != later[-1].owner && later->owner)
        profi_instance_prefetch(later->owner);
}

/* A share takes launches only until the next start or stop on any thread. */
static bool is_current(const profi_collector *collector, const profi_instance *share)
{
    return share && share->opened_at == collector->instances.boundaries;
}

/* Makes the share first, if it is still NULL. */
static void add_sharer(profi_collector *collector, profi_instance **share, profi_instance *sharer,
                       uint64_t start_ns)
{
    if (!*share && (*share = profi_instance_open(&collector->instances, NULL, NULL, true))) {
        (*share)->role =
            share == &collector->others_share ? PROFI_ROLE_OTHERS_SHARE : PROFI_ROLE_RANGES_SHARE;
        (*share)->awaited = 0; /* it has no stop */
        (*share)->kept_in = share;
        (*share)->region.start_ns = start_ns;
    }
    if (*share && profi_vector_push_pointer(&(*share)->sharers, sharer)) {
        sharer->awaited++;
        collector->instances.sharer_count++;
    } else {
        sharer->region.own_work_whole = sharer->region.other_work_whole = false;
    }
}

/* The owner for a launch made in no region, or NULL if no other thread is in one. */
static profi_instance *share_with_other_threads(profi_collector *collector, uint64_t start_ns)
{
    profi_instance **share = &collector->others_share;
    if (is_current(collector, *share))
        return *share;
    *share = NULL;
    if (collector->no_regions_at == collector->instances.boundaries)
        return NULL;
    for (size_t i = 0; i < collector->threads.count; i++) {
        const profi_known_thread *thread = profi_known_at(collector, i);
        if (thread->innermost)
            add_sharer(collector, share, thread->innermost, start_ns);
        for (size_t at = 0; at < thread->ranges.count; at++)
            add_sharer(collector, share, profi_vector_pointer(&thread->ranges, at), start_ns);
    }
    if (!*share)
        collector->no_regions_at = collector->instances.boundaries;
    return *share;
}

/* The path of a launch made in no region, whose owner is `share`. If no thread leads, the host may
 * be a range. */
static const profi_path *path_outside(profi_collector *collector, profi_known_thread *thread,
                                      const profi_instance *share)
{
    const profi_known_thread *leader = profi_helpers_leader(collector, thread);
    if (leader)
        return profi_helpers_path(collector, leader->innermost);
    if (!collector->leaders && !thread->independent && share->sharers.count == 1)
        return profi_helpers_path(collector, profi_vector_pointer(&share->sharers, 0));
    return &collector->paths.root;
}

/* The thread must have a range open. Outside any region, its newest range owns the launch, and so
 * is no sharer. */
static profi_instance *share_with_ranges(profi_collector *collector, profi_known_thread *thread)
{
    profi_instance **share = &thread->ranges_share;
    if (is_current(collector, *share))
        return *share;
    *share = NULL;
    size_t sharers = thread->ranges.count - (thread->innermost ? 0 : 1);
    for (size_t at = 0; at < sharers; at++)
        add_sharer(collector, share, profi_vector_pointer(&thread->ranges, at), thread->now_ns);
    return *share;
}

/* Runs the statement with `owner` as each of the launch's owners. */
#define FOR_OWNERS(launch, statement)                                                              \
    do {                                                                                           \
        profi_instance *both[] = {(launch)->owner, (launch)->ranges};                              \
        for (size_t which = 0; which < PROFI_COUNT(both) && both[which]; which++) {                \
            profi_instance *owner = both[which];                                                   \
            statement;                                                                             \
        }                                                                                          \
    } while (0)

void profi_launches_assume_return(profi_collector *collector, profi_known_thread *thread)
{
    profi_launch *launch = launch_at(collector, thread->newest_launch);
    if (launch && !(launch->flags & LAUNCH_RETURNED)) {
        launch->flags |= LAUNCH_RETURNED | PROFI_LAUNCH_UNCERTAIN;
        launch->ticket = (uint32_t)atomic_load(&profi_newest_ticket);
    }
}

void profi_launches_note_skipping(profi_collector *collector, bool skipping, uint64_t ns)
{
    collector->is_skipping = skipping;
    if (collector->any_launch && skipping && !collector->skipped.start_ns)
        collector->skipped.start_ns = ns;
    if (collector->any_launch && !skipping)
        collector->skipped.end_ns = ns;
}

void profi_on_launch(profi_collector *collector, profi_known_thread *thread,
                     const profi_entry *entry)
{
    profi_launches_assume_return(collector, thread);
    uint64_t argument = profi_known_take_argument(thread);
    uint32_t slot = add_launch(&collector->launches, profi_entry_id(entry));
    profi_launch untracked = {0};
    profi_launch *launch = slot ? &collector->launches.slots[slot] : &untracked;
    profi_instance *region = profi_known_owner(thread);
    launch->path = profi_path_or_root(collector, region);
    launch->start_ns = profi_known_time(collector, thread, entry->value);
    launch->thread = thread->id;
    launch->stack = profi_known_take_stack(thread);
    launch->serial = thread->launches_read++;
    launch->flags |= profi_entry_flags(entry);
    bool skipped = launch->flags & PROFI_LAUNCH_PAUSED || !collector->tracing;
    if (PROFI_UNLIKELY(skipped != collector->is_skipping))
        profi_launches_note_skipping(collector, skipped, launch->start_ns);
    collector->any_launch |= !skipped;
    if (!(launch->flags & PROFI_LAUNCH_PAUSED)) {
        launch->owner = region ? region : share_with_other_threads(collector, launch->start_ns);
        if (!region && launch->owner)
            launch->path = path_outside(collector, thread, launch->owner);
        launch->ranges = thread->ranges.count ? share_with_ranges(collector, thread) : NULL;
    } else {
        profi_regions_note_cut(collector, thread);
    }
    FOR_OWNERS(launch, owner->awaited++);

    if (PROFI_UNLIKELY(!slot)) {
        /* Its operations will be unmatched. The first is counted now, with the figure that it
         * costs. */
        collector->untracked_launches += !skipped;
        profi_collector_lose(collector, PROFI_LOST_UNMATCHED, !skipped);
        FOR_OWNERS(launch, owner->region.own_work_whole = false;
                   profi_instance_count_down(&collector->instances, owner));
        return;
    }
    if (PROFI_UNLIKELY(launch->flags & PROFI_LAUNCH_GRAPH)) {
        uint64_t executable = argument & PROFI_ENTRY_NUMBER_MASK;
        if (profi_map_get(&collector->graphs.hiding_work, executable))
            FOR_OWNERS(launch, owner->region.own_work_whole = false);
        if (!(launch->flags & PROFI_LAUNCH_PAUSED) &&
            profi_replay_begin(collector, slot, executable, launch->path, launch->start_ns,
                               thread->id))
            launch->flags |= LAUNCH_REPLAYS;
    }
    profi_launch *previous = launch_at(collector, thread->newest_launch);
    *(previous ? &previous->next_of_thread : &thread->oldest_launch) = slot;
    thread->newest_launch = slot;
}

static void add_pageable_wait(profi_collector *collector, const profi_launch *launch)
{
    profi_sync wait = {launch->path,
                       launch->start_ns,
                       launch->call_ns,
                       launch->thread,
                       .cause = PROFI_WAIT_PAGEABLE_COPY,
                       .stack = launch->stack};
    profi_waits_add(collector, launch->owner, wait, profi_launch_call(launch->flags));
}

/* Only a copy's record says what memory it touched. It may come before or after the call returns.
 * A graph's launch does not wait for its copies, and a batch of copies is one wait. */
static void note_pageable_copy(profi_collector *collector, profi_launch *launch)
{
    if (launch->flags &
        (LAUNCH_PAGEABLE | PROFI_LAUNCH_BLOCKS | PROFI_LAUNCH_GRAPH | PROFI_LAUNCH_KERNEL))
        return;
    launch->flags |= LAUNCH_PAGEABLE;
    if (launch->call_ns)
        add_pageable_wait(collector, launch);
}

void profi_on_return(profi_collector *collector, profi_known_thread *thread,
                     const profi_entry *entry)
{
    profi_launch *launch = launch_at(collector, thread->newest_launch);
    if (!launch || launch->flags & LAUNCH_RETURNED)
        return;
    launch->flags |= LAUNCH_RETURNED | profi_entry_flags(entry);
    launch->ticket = profi_entry_id(entry);
    uint64_t end_ns = profi_clock_ns(&collector->clock, entry->value);
    launch->call_ns = end_ns - PROFI_MIN(launch->start_ns, end_ns);
    if (PROFI_UNLIKELY(launch->flags & LAUNCH_PAGEABLE))
        add_pageable_wait(collector, launch);
    if (PROFI_UNLIKELY(collector->graphs.captures.open) &&
        !(launch->flags & (PROFI_LAUNCH_FAILED | PROFI_LAUNCH_CAPTURED)))
        for (profi_instance *around = launch->owner; around; around = around->parent)
            around->ran_work_in_capture = true;
    if ((launch->flags & (PROFI_LAUNCH_FAILED | PROFI_LAUNCH_PAUSED)) == PROFI_LAUNCH_FAILED) {
        FOR_OWNERS(launch, owner->region.work.failed_launches++);
        PROFI_EMIT(&collector->sink, other_work, launch->path, launch->start_ns,
                   &(profi_work){.failed_launches = 1});
    }
}

/* Moves its times to the monotonic clock. False, and a counted loss, if they are bad. */
static bool convert_times(profi_collector *collector, profi_operation *operation,
                          uint64_t launch_ns)
{
    if (PROFI_LIKELY(operation->start_ns &&
                     operation->end_ns - operation->start_ns < LONGEST_OPERATION_NS &&
                     profi_clock_from_wall(&collector->clock, launch_ns, &operation->start_ns,
                                           &operation->end_ns) &&
                     operation->start_ns < PROFI_LATEST_NS))
        return true;
    profi_collector_lose(collector, PROFI_LOST_INVALID, 1);
    return false;
}

static void join_operation(profi_collector *collector, profi_operation *operation)
{
    profi_launch *launch = find_launch(&collector->launches, operation->correlation);
    if (PROFI_UNLIKELY(!launch)) {
        if (convert_times(collector, operation, collector->clock.base.ns)) {
            bool was_counted = collector->untracked_launches != 0;
            collector->untracked_launches -= was_counted;
            profi_collector_lose(collector, PROFI_LOST_UNMATCHED, !was_counted);
            PROFI_EMIT(&collector->sink, operation, NULL, operation);
        }
        return;
    }
    prefetch_later_launches(launch);
    collector->missing -= (launch->flags & LAUNCH_MISSING) != 0;
    launch->flags = (launch->flags & ~(uint32_t)LAUNCH_MISSING) | LAUNCH_HAS_RECORD;
    if (PROFI_UNLIKELY(launch->flags & PROFI_LAUNCH_PAUSED))
        return;
    if (PROFI_UNLIKELY(operation->pageable))
        note_pageable_copy(collector, launch);
    if (!convert_times(collector, operation, launch->start_ns)) {
        launch->flags |= LAUNCH_FLAWED;
        return;
    }
    FOR_OWNERS(launch, profi_instance_add_operation(owner, operation));
    const profi_path *path = launch->path;
    const profi_stack *stack = launch->stack;
    if (launch->flags & LAUNCH_REPLAYS)
        path = profi_replay_add(collector, (uint32_t)(launch - collector->launches.slots),
                                operation, &stack);
    profi_origin origin = {path,
                           launch->start_ns,
                           launch->call_ns,
                           launch->thread,
                           (launch->flags & PROFI_LAUNCH_KERNEL) != 0,
                           !(launch->flags & LAUNCH_REPORTED),
                           stack};
    launch->flags |= LAUNCH_REPORTED;
    PROFI_EMIT(&collector->sink, operation, &origin, operation);
}

static void foresee_second_nodes(profi_collector *collector, profi_batch *batch)
{
    for (profi_operation *each = batch->operations; each < batch->operations + batch->count;
         each++) {
        const profi_launch *launch =
            each->node ? find_launch(&collector->launches, each->correlation) : NULL;
        if (launch && launch->flags & LAUNCH_REPLAYS)
            profi_replay_foresee(collector, (uint32_t)(launch - collector->launches.slots), each);
    }
}

void profi_launches_join(profi_collector *collector, profi_batch *batch)
{
    if (collector->replays.count)
        foresee_second_nodes(collector, batch);
    for (size_t i = 0; i < batch->count; i++) {
        prefetch_ahead(&batch->operations[i], sizeof *batch->operations);
        join_operation(collector, &batch->operations[i]);
    }
    collector->silent &= !batch->count;
    collector->any_record |= batch->count != 0;
}

static bool is_suspect(const profi_collector *collector, const profi_launch *launch)
{
    return launch->start_ns <= collector->suspect_ns || (launch->flags & PROFI_LAUNCH_UNCERTAIN);
}

static bool lacks_records(const profi_launch *launch)
{
    return !(launch->flags & (LAUNCH_HAS_RECORD | PROFI_LAUNCH_FAILED | PROFI_LAUNCH_CAPTURED |
                              PROFI_LAUNCH_PAUSED));
}

static bool is_ready(const profi_collector *collector, const profi_launch *launch,
                     uint64_t oldest_ticket)
{
    if (!(launch->flags & LAUNCH_RETURNED) || launch->ticket >= oldest_ticket)
        return false;
    if (!lacks_records(launch) || !(launch->flags & (PROFI_LAUNCH_KERNEL | PROFI_LAUNCH_GRAPH)) ||
        collector->silent || is_suspect(collector, launch))
        return true;
    return collector->clock.latest.ns >=
           launch->start_ns + (launch->flags & PROFI_LAUNCH_KERNEL ? GRACE_NS : GRAPH_GRACE_NS);
}

/* Returns whether everything that the launch ran has been seen, and counts it if it is missing. */
static bool judge(profi_collector *collector, profi_launch *launch, bool cut_short)
{
    bool suspect = cut_short || is_suspect(collector, launch);
    if (launch->flags & LAUNCH_HAS_RECORD)
        collector->recordless_launches = 0;
    if (!lacks_records(launch))
        return !suspect || (launch->flags &
                            (PROFI_LAUNCH_KERNEL | PROFI_LAUNCH_FAILED | PROFI_LAUNCH_CAPTURED));
    bool needs_records = launch->flags & (PROFI_LAUNCH_KERNEL | PROFI_LAUNCH_GRAPH);
    if (needs_records && !(launch->flags & PROFI_LAUNCH_UNCERTAIN)) {
        launch->flags |= LAUNCH_MISSING;
        collector->missing++;
    }
    /* An empty copy or graph gives no record. Believe that only while CUPTI is seen to work. */
    collector->silent |=
        !suspect && (launch->flags & PROFI_LAUNCH_KERNEL || !collector->any_record ||
                     ++collector->recordless_launches > MOST_RECORDLESS_LAUNCHES);
    return !needs_records && !suspect && !collector->silent;
}

static profi_open_note open_of(const profi_launch *launch, profi_open_sort sort)
{
    return (profi_open_note){.path = launch->path,
                             .stack = launch->stack,
                             .start_ns = launch->start_ns,
                             .count = 1,
                             .thread = launch->thread,
                             .sort = (uint8_t)sort};
}

static void list_launch(const profi_collector *collector, const profi_known_thread *thread,
                        const profi_launch *launch, profi_open_launches *list)
{
    profi_open_note open = open_of(launch, PROFI_OPEN_LAUNCH);
    if (launch->flags & PROFI_LAUNCH_KERNEL)
        open.name = profi_kernel_names_find(thread->log, launch->serial);
    if (!open.name)
        open.name = profi_waits_call_name(collector, profi_launch_call(launch->flags));
    for (profi_open_note *row = list->rows; row < list->rows + list->count; row++) {
        if (row->name == open.name && row->path == open.path && row->stack == open.stack) {
            row->count++;
            return;
        }
    }
    /* A thread often stops soon after the launch that hangs, so the newer half of the rows rolls.
     */
    if (list->count == PROFI_OPEN_LAUNCH_ROWS) {
        profi_open_note *middle = &list->rows[PROFI_OPEN_LAUNCH_ROWS / 2];
        list->unlisted += middle->count;
        memmove(middle, middle + 1, (--list->count - PROFI_OPEN_LAUNCH_ROWS / 2) * sizeof *middle);
    }
    list->rows[list->count++] = open;
}

void profi_launches_list_open(const profi_collector *collector, const profi_known_thread *thread,
                              profi_open_launches *list)
{
    list->count = list->unlisted = 0;
    if (thread->given_up)
        *list = *thread->given_up;
    const profi_launch *launch =
        collector->tracing ? launch_at(collector, thread->oldest_launch) : NULL;
    for (size_t left = MOST_LAUNCHES_LISTED; launch && left; left--) {
        if (lacks_records(launch))
            list_launch(collector, thread, launch, list);
        launch = launch_at(collector, launch->next_of_thread);
    }
    if (launch && !(launch->flags & PROFI_LAUNCH_PAUSED))
        list->unlisted += thread->launches_read - launch->serial;
}

bool profi_launches_find_open_call(const profi_collector *collector,
                                   const profi_known_thread *thread, profi_open_note *wait)
{
    const profi_launch *launch = launch_at(collector, thread->newest_launch);
    if (!launch || launch->flags & (LAUNCH_RETURNED | PROFI_LAUNCH_PAUSED))
        return false;
    *wait = open_of(launch, PROFI_OPEN_WAIT);
    wait->name = profi_waits_call_name(collector, profi_launch_call(launch->flags));
    return true;
}

/* The last flush gives the work that is still running a record without times, or none. */
static PROFI_NOINLINE void keep_if_unfinished(const profi_collector *collector,
                                              profi_known_thread *thread,
                                              const profi_launch *launch)
{
    if (!(launch->flags & (LAUNCH_FLAWED | LAUNCH_MISSING)))
        return;
    if (thread->given_up || (thread->given_up = calloc(1, sizeof *thread->given_up)))
        list_launch(collector, thread, launch, thread->given_up);
}

static void settle_thread(profi_collector *collector, profi_known_thread *thread, bool give_up)
{
    uint64_t oldest_ticket = profi_batches_oldest_for(&collector->held_batches, thread->id);
    for (profi_launch *launch; (launch = launch_at(collector, thread->oldest_launch));) {
        prefetch_later_launches(launch);
        bool ready = is_ready(collector, launch, oldest_ticket);
        if (!ready && !give_up)
            return;
        if (!(launch->flags & LAUNCH_RETURNED))
            launch->flags |= PROFI_LAUNCH_UNCERTAIN;
        bool whole = judge(collector, launch, !ready) && !(launch->flags & LAUNCH_FLAWED);
        if (PROFI_UNLIKELY(!whole) && collector->was_cut_short)
            keep_if_unfinished(collector, thread, launch);
        if (PROFI_UNLIKELY(launch->flags & LAUNCH_REPLAYS))
            profi_replay_end(collector, thread, thread->oldest_launch,
                             !(launch->flags & (PROFI_LAUNCH_FAILED | PROFI_LAUNCH_CAPTURED)),
                             whole);
        FOR_OWNERS(launch, owner->region.own_work_whole &= whole;
                   owner->gave_nothing |=
                   launch->flags & PROFI_LAUNCH_CAPTURED || lacks_records(launch);
                   profi_instance_count_down(&collector->instances, owner));
        thread->oldest_launch = launch->next_of_thread;
        launch->flags &= ~(uint32_t)(LAUNCH_UNSETTLED | LAUNCH_REPLAYS);
        launch->owner = launch->ranges = NULL;
        collector->launches.unsettled--;
    }
    thread->newest_launch = 0;
}

void profi_launches_settle(profi_collector *collector, bool give_up)
{
    if (collector->launches.unsettled &&
        (profi_batches_list_held(&collector->held_batches) || give_up))
        for (size_t i = 0; i < collector->threads.count; i++)
            if (profi_known_at(collector, i)->oldest_launch)
                settle_thread(collector, profi_known_at(collector, i), give_up);
    profi_poller_set_crowded(collector->launches.unsettled > MOST_LAUNCHES / 2);

    /* A kernel whose record CUPTI dropped is also missing, and must not be counted twice. */
    atomic_store(&collector->recorder->losses.by_cause[PROFI_LOST_MISSING],
                 collector->missing - PROFI_MIN(collector->missing, collector->dropped));
}

bool profi_launches_pending(const profi_collector *collector, uint32_t thread_id, uint64_t ns)
{
    for (size_t i = 0; i < collector->threads.count; i++) {
        const profi_known_thread *thread = profi_known_at(collector, i);
        if ((!thread_id || thread->id == thread_id) && thread->oldest_launch &&
            launch_at(collector, thread->oldest_launch)->start_ns <= ns)
            return true;
    }
    return false;
}
