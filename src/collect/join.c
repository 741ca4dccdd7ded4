#include "collect/join.h"

#include "collect/replays.h"
#include "cuda/poller.h"

/* How long a kernel's record is awaited after the buffers that should have held it have come. */
#define GRACE_NS (2 * PROFI_SECOND)
/* Time for a flush: the kernels of conditional nodes reserve no record at the launch. */
#define GRAPH_GRACE_NS (200 * PROFI_MS)
/* Over a year. A few longer ones would add up to more than a trace can hold. */
#define LONGEST_OPERATION_NS (UINT64_C(1) << 55)
#define MOST_RECORDLESS_LAUNCHES 16

static profi_launch *launch_at(const profi_collector *collector, uint32_t slot)
{
    return slot ? &collector->launches.slots[slot] : NULL;
}

static void prefetch_later_owner(const profi_launch *launch)
{
    const profi_launch *later = launch + PROFI_LAUNCHES_AHEAD;
    if (later->owner != later[-1].owner && later->owner)
        profi_instance_prefetch(later->owner);
}

/* NULL if the share kept at `place` is outdated, or there is none. */
static profi_instance *current_share(const profi_collector *collector, profi_instance *const *place)
{
    return *place && (*place)->changes == collector->instances.changes ? *place : NULL;
}

/* Makes the share, if it is still NULL. */
static void add_sharer(profi_collector *collector, profi_instance **place, profi_instance *sharer,
                       uint64_t start_ns)
{
    profi_instances *instances = &collector->instances;
    if (!*place && (*place = profi_instance_open(instances, NULL, NULL, true))) {
        (*place)->awaited = 0; /* it has no stop */
        (*place)->share_of = place;
        (*place)->region.start_ns = start_ns;
    }
    if (*place && profi_vector_push_pointer(&(*place)->sharers, sharer))
        sharer->awaited++;
    else
        sharer->region.own_work_whole = sharer->region.other_work_whole = false;
}

/* The owner for a launch made in no region, or NULL if no other thread is in one. */
static profi_instance *share_with_other_threads(profi_collector *collector, uint64_t start_ns)
{
    profi_instance **place = &collector->instances.open_share;
    if (current_share(collector, place))
        return *place;
    *place = NULL;
    if (collector->changes_without_regions == collector->instances.changes + 1)
        return NULL;
    for (size_t i = 0; i < collector->lanes.count; i++) {
        const profi_lane *lane = profi_collector_lane(collector, i);
        if (lane->innermost)
            add_sharer(collector, place, lane->innermost, start_ns);
        for (size_t at = 0; at < lane->ranges.count; at++)
            add_sharer(collector, place, profi_vector_pointer(&lane->ranges, at), start_ns);
    }
    collector->changes_without_regions = *place ? 0 : collector->instances.changes + 1;
    return *place;
}

static profi_instance *share_with_ranges(profi_collector *collector, profi_lane *lane)
{
    profi_instance **place = &lane->range_share;
    if (current_share(collector, place))
        return *place;
    *place = NULL;
    for (size_t at = 0; at + !lane->innermost < lane->ranges.count; at++)
        add_sharer(collector, place, profi_vector_pointer(&lane->ranges, at), lane->now_ns);
    return *place;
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

void profi_join_assume_return(profi_collector *collector, profi_lane *lane)
{
    profi_launch *launch = launch_at(collector, lane->newest_launch);
    if (launch && !(launch->flags & PROFI_LAUNCH_RETURNED)) {
        launch->flags |= PROFI_LAUNCH_RETURNED | PROFI_LAUNCH_UNCERTAIN;
        launch->ticket = (uint32_t)atomic_load(&profi_newest_ticket);
    }
}

void profi_join_note_skipping(profi_collector *collector, bool skipping, uint64_t ns)
{
    collector->is_skipping = skipping;
    if (collector->any_launch && skipping && !collector->skipped.start_ns)
        collector->skipped.start_ns = ns;
    if (collector->any_launch && !skipping)
        collector->skipped.end_ns = ns;
}

void profi_join_launch(profi_collector *collector, profi_lane *lane, const profi_entry *entry)
{
    profi_join_assume_return(collector, lane);
    lane->launches_read++;
    uint32_t slot = profi_launches_add(&collector->launches, profi_entry_id(entry));
    profi_launch untracked = {0};
    profi_launch *launch = slot ? &collector->launches.slots[slot] : &untracked;
    profi_instance *region = profi_lane_owner(lane);
    launch->path = region ? region->region.path : &collector->paths.root;
    launch->start_ns = profi_lane_time(collector, lane, entry->value);
    launch->thread = lane->thread;
    launch->flags |= profi_entry_flags(entry);
    bool skipped = launch->flags & PROFI_LAUNCH_PAUSED || !collector->tracing;
    if (PROFI_UNLIKELY(skipped != collector->is_skipping))
        profi_join_note_skipping(collector, skipped, launch->start_ns);
    collector->any_launch |= !skipped;
    if (!(launch->flags & PROFI_LAUNCH_PAUSED)) {
        launch->owner = region ? region : share_with_other_threads(collector, launch->start_ns);
        launch->ranges = lane->ranges.count ? share_with_ranges(collector, lane) : NULL;
    }
    FOR_OWNERS(launch, owner->awaited++);

    if (PROFI_UNLIKELY(!slot)) {
        /* Its operations will be counted as unmatched. */
        FOR_OWNERS(launch, owner->region.own_work_whole = false;
                   profi_instance_count_down(&collector->instances, owner));
        return;
    }
    if (PROFI_UNLIKELY(launch->flags & PROFI_LAUNCH_GRAPH)) {
        uint64_t executable = profi_lane_take_argument(lane) & PROFI_MARK_NUMBER_MASK;
        if (profi_map_get(&collector->graphs.hiding_work, executable))
            FOR_OWNERS(launch, owner->region.own_work_whole = false);
        if (!(launch->flags & PROFI_LAUNCH_PAUSED))
            profi_replay_begin(collector, launch, executable);
    }
    profi_launch *previous = launch_at(collector, lane->newest_launch);
    *(previous ? &previous->next_in_lane : &lane->oldest_launch) = slot;
    lane->newest_launch = slot;
}

void profi_join_return(profi_collector *collector, profi_lane *lane, const profi_entry *entry)
{
    profi_launch *launch = launch_at(collector, lane->newest_launch);
    if (!launch || launch->flags & PROFI_LAUNCH_RETURNED)
        return;
    launch->flags |= PROFI_LAUNCH_RETURNED | profi_entry_flags(entry);
    launch->ticket = profi_entry_id(entry);
    uint64_t end_ns = profi_clock_ns(&collector->clock, entry->value);
    launch->call_ns = (uint32_t)PROFI_MIN(end_ns - PROFI_MIN(launch->start_ns, end_ns), UINT32_MAX);
    if ((launch->flags & (PROFI_LAUNCH_FAILED | PROFI_LAUNCH_PAUSED)) == PROFI_LAUNCH_FAILED) {
        FOR_OWNERS(launch, owner->region.work.failed_launches++);
        PROFI_EMIT(&collector->sink, other_work, launch->path, launch->start_ns,
                   &(profi_work){.failed_launches = 1});
    }
}

/* Moves its times to the monotonic clock. False, and a counted loss, if they are bad. */
static bool place_in_time(profi_collector *collector, profi_operation *operation,
                          uint64_t launch_ns)
{
    if (PROFI_LIKELY(operation->start_ns &&
                     operation->end_ns - operation->start_ns < LONGEST_OPERATION_NS &&
                     profi_clock_from_wall(&collector->clock, launch_ns, &operation->start_ns,
                                           &operation->end_ns) &&
                     operation->start_ns < PROFI_LATEST_NS))
        return true;
    profi_lose(&collector->recorder->losses, PROFI_LOST_INVALID, 1);
    return false;
}

static void join_operation(profi_collector *collector, profi_operation *operation)
{
    profi_launch *launch = profi_launches_find(&collector->launches, operation->correlation);
    if (PROFI_UNLIKELY(!launch)) {
        if (place_in_time(collector, operation, collector->clock.base.ns)) {
            profi_lose(&collector->recorder->losses, PROFI_LOST_UNMATCHED, 1);
            PROFI_EMIT(&collector->sink, operation, NULL, operation);
        }
        return;
    }
    prefetch_later_owner(launch);
    collector->missing -= (launch->flags & PROFI_LAUNCH_MISSING) != 0;
    launch->flags = (launch->flags & ~(uint32_t)PROFI_LAUNCH_MISSING) | PROFI_LAUNCH_HAS_RECORD;
    if (PROFI_UNLIKELY(launch->flags & PROFI_LAUNCH_PAUSED))
        return;
    if (!place_in_time(collector, operation, launch->start_ns)) {
        launch->flags |= PROFI_LAUNCH_FLAWED;
        return;
    }
    FOR_OWNERS(launch, profi_instance_add_operation(owner, operation));
    profi_origin origin = {launch->flags & PROFI_LAUNCH_REPLAYS
                               ? profi_replay_add(collector, launch, operation)
                               : launch->path,
                           launch->start_ns,
                           launch->call_ns,
                           launch->thread,
                           (launch->flags & PROFI_LAUNCH_KERNEL) != 0,
                           !(launch->flags & PROFI_LAUNCH_REPORTED)};
    launch->flags |= PROFI_LAUNCH_REPORTED;
    PROFI_EMIT(&collector->sink, operation, &origin, operation);
}

void profi_join_batch(profi_collector *collector, profi_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        profi_prefetch_ahead(&batch->operations[i]);
        profi_prefetch_ahead((char *)&batch->operations[i] + PROFI_CACHE_LINE);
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
    return !(launch->flags & (PROFI_LAUNCH_HAS_RECORD | PROFI_LAUNCH_FAILED |
                              PROFI_LAUNCH_CAPTURED | PROFI_LAUNCH_PAUSED));
}

static bool is_ready(const profi_collector *collector, const profi_launch *launch,
                     uint64_t oldest_ticket)
{
    if (!(launch->flags & PROFI_LAUNCH_RETURNED) || launch->ticket >= oldest_ticket)
        return false;
    if (!lacks_records(launch) || !(launch->flags & (PROFI_LAUNCH_KERNEL | PROFI_LAUNCH_GRAPH)) ||
        collector->silent || is_suspect(collector, launch))
        return true;
    return collector->clock.latest.ns >=
           launch->start_ns + (launch->flags & PROFI_LAUNCH_KERNEL ? GRACE_NS : GRAPH_GRACE_NS);
}

/* Whether everything that the launch ran has been seen. */
static bool judge(profi_collector *collector, profi_launch *launch, bool cut_short)
{
    bool suspect = cut_short || is_suspect(collector, launch);
    if (launch->flags & PROFI_LAUNCH_HAS_RECORD)
        collector->recordless_launches = 0;
    if (!lacks_records(launch))
        return !suspect || (launch->flags &
                            (PROFI_LAUNCH_KERNEL | PROFI_LAUNCH_FAILED | PROFI_LAUNCH_CAPTURED));
    bool needs_records = launch->flags & (PROFI_LAUNCH_KERNEL | PROFI_LAUNCH_GRAPH);
    if (needs_records && !(launch->flags & PROFI_LAUNCH_UNCERTAIN)) {
        launch->flags |= PROFI_LAUNCH_MISSING;
        collector->missing++;
    }
    /* An empty copy or graph gives no record, but then CUPTI must be known to work. */
    collector->silent |=
        !suspect && (launch->flags & PROFI_LAUNCH_KERNEL || !collector->any_record ||
                     ++collector->recordless_launches > MOST_RECORDLESS_LAUNCHES);
    return !needs_records && !suspect && !collector->silent;
}

static void settle_lane(profi_collector *collector, profi_lane *lane, bool give_up)
{
    uint64_t oldest_ticket = profi_batches_oldest_for(&collector->held_batches, lane->thread);
    for (profi_launch *launch; (launch = launch_at(collector, lane->oldest_launch));) {
        profi_prefetch_ahead(launch);
        prefetch_later_owner(launch);
        bool ready = is_ready(collector, launch, oldest_ticket);
        if (!ready && !give_up)
            return;
        if (!(launch->flags & PROFI_LAUNCH_RETURNED))
            launch->flags |= PROFI_LAUNCH_UNCERTAIN;
        bool whole = judge(collector, launch, !ready) && !(launch->flags & PROFI_LAUNCH_FLAWED);
        if (PROFI_UNLIKELY(launch->flags & PROFI_LAUNCH_REPLAYS))
            profi_replay_end(collector, lane, launch, whole);
        FOR_OWNERS(launch, owner->region.own_work_whole &= whole;
                   owner->gave_nothing |=
                   launch->flags & PROFI_LAUNCH_CAPTURED || lacks_records(launch);
                   profi_instance_count_down(&collector->instances, owner));
        lane->oldest_launch = launch->next_in_lane;
        profi_launches_settle(&collector->launches, launch);
    }
    lane->newest_launch = 0;
}

void profi_join_settle(profi_collector *collector, bool give_up)
{
    if (collector->launches.unsettled &&
        (profi_batches_list_held(&collector->held_batches) || give_up))
        for (size_t i = 0; i < collector->lanes.count; i++)
            if (profi_collector_lane(collector, i)->oldest_launch)
                settle_lane(collector, profi_collector_lane(collector, i), give_up);
    profi_poller_set_crowded(collector->launches.unsettled > PROFI_MAX_LAUNCHES / 2);

    /* A kernel whose record CUPTI dropped is missing too, but is one loss. */
    atomic_store(&collector->recorder->losses.by_cause[PROFI_LOST_MISSING],
                 collector->missing - PROFI_MIN(collector->missing, collector->dropped));
}

bool profi_collector_launches_pending(const profi_collector *collector, uint32_t thread,
                                      uint64_t ns)
{
    for (size_t i = 0; i < collector->lanes.count; i++) {
        const profi_lane *lane = profi_collector_lane(collector, i);
        if ((!thread || lane->thread == thread) && lane->oldest_launch &&
            launch_at(collector, lane->oldest_launch)->start_ns <= ns)
            return true;
    }
    return false;
}
