#include "collect/join.h"

#include "cuda/poller.h"

/* How long a kernel's record is awaited after the buffers that should have held it have come. */
#define GRACE_NS (2 * PROFI_SECOND)

static profi_launch *launch_at(const profi_collector *collector, uint32_t slot)
{
    return slot ? &collector->launches.slots[slot] : NULL;
}

/* The owner for a launch made in no region, or NULL if no other thread is in one. */
static profi_instance *share_for_launch(profi_collector *collector)
{
    profi_instances *instances = &collector->instances;
    if (instances->open_share)
        return instances->open_share;

    profi_instance *share = NULL;
    for (size_t i = 0; i < collector->lanes.count; i++) {
        profi_instance *open = profi_collector_lane(collector, i)->innermost;
        if (!open)
            continue;
        if (!share && (share = profi_instance_open(instances, NULL, NULL, true)))
            share->awaited = 0; /* it has no stop */
        if (share && profi_vector_push_pointer(&share->sharers, open))
            open->awaited++;
        else
            open->region.other_work_whole = false;
    }
    return instances->open_share = share;
}

void profi_join_assume_return(profi_collector *collector, profi_lane *lane)
{
    profi_launch *launch = launch_at(collector, lane->newest_launch);
    if (launch && !(launch->flags & PROFI_LAUNCH_RETURNED)) {
        launch->flags |= PROFI_LAUNCH_RETURNED | PROFI_LAUNCH_UNCERTAIN;
        launch->ticket = atomic_load(&profi_newest_ticket);
    }
}

void profi_join_launch(profi_collector *collector, profi_lane *lane, const profi_entry *entry)
{
    profi_join_assume_return(collector, lane);
    uint32_t flags = profi_entry_flags(entry);
    profi_instance *owner = NULL;
    if (!(flags & PROFI_LAUNCH_PAUSED))
        owner = lane->innermost ? lane->innermost : share_for_launch(collector);
    if (owner)
        owner->awaited++;

    uint32_t slot = profi_launches_add(&collector->launches, profi_entry_correlation(entry));
    profi_launch *launch = launch_at(collector, slot);
    if (PROFI_UNLIKELY(!launch)) {
        /* Its operations will be counted as unmatched. */
        if (owner)
            owner->region.own_work_whole = false;
        profi_instance_count_down(&collector->instances, owner);
        return;
    }
    launch->path = lane->innermost ? lane->innermost->region.path : &collector->paths.root;
    launch->owner = owner;
    launch->ticks = entry->value;
    launch->flags |= flags;
    profi_launch *previous = launch_at(collector, lane->newest_launch);
    *(previous ? &previous->next_in_lane : &lane->oldest_launch) = slot;
    lane->newest_launch = slot;
}

void profi_join_return(profi_collector *collector, profi_lane *lane, const profi_entry *entry)
{
    profi_launch *launch = launch_at(collector, lane->newest_launch);
    if (!launch || launch->correlation != profi_entry_correlation(entry))
        return;
    launch->flags |= PROFI_LAUNCH_RETURNED | profi_entry_flags(entry);
    launch->ticket = entry->value;
    if ((launch->flags & (PROFI_LAUNCH_FAILED | PROFI_LAUNCH_PAUSED)) == PROFI_LAUNCH_FAILED) {
        profi_work failure = {.failed_launches = 1};
        if (launch->owner)
            profi_work_add(&launch->owner->region.work, &failure);
        collector->sink.other_work(collector->sink.context, launch->path, &failure);
    }
}

static void join_operation(profi_collector *collector, profi_operation *operation)
{
    profi_launch *launch = profi_launches_find(&collector->launches, operation->correlation);
    profi_instance *owner = launch ? launch->owner : NULL;
    if (PROFI_LIKELY(launch)) {
        collector->missing -= (launch->flags & PROFI_LAUNCH_MISSING) != 0;
        launch->flags = (launch->flags & ~(uint32_t)PROFI_LAUNCH_MISSING) | PROFI_LAUNCH_HAS_RECORD;
        if (PROFI_UNLIKELY(launch->flags & PROFI_LAUNCH_PAUSED))
            return;
    }

    if (PROFI_UNLIKELY(!operation->start_ns || operation->end_ns < operation->start_ns ||
                       !profi_clock_from_wall(&collector->clock,
                                              launch ? launch->ticks : collector->clock.base.ticks,
                                              &operation->start_ns, &operation->end_ns))) {
        profi_lose(&collector->recorder->losses, PROFI_LOST_INVALID, 1);
        if (owner)
            owner->region.own_work_whole = false;
        return;
    }
    if (PROFI_UNLIKELY(!launch))
        profi_lose(&collector->recorder->losses, PROFI_LOST_UNMATCHED, 1);
    if (owner) {
        profi_work_add_operation(&owner->region.work, operation);
        profi_instance_cover(owner, operation->start_ns, operation->end_ns);
    }
    collector->sink.operation(collector->sink.context, launch ? launch->path : NULL, operation);
}

void profi_join_batch(profi_collector *collector, profi_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        join_operation(collector, &batch->operations[i]);
    collector->silent &= !batch->count;
}

static bool is_suspect(const profi_collector *collector, const profi_launch *launch)
{
    return launch->ticks <= collector->suspect_ticks || (launch->flags & PROFI_LAUNCH_UNCERTAIN);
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
    if (!lacks_records(launch) || !(launch->flags & PROFI_LAUNCH_KERNEL) || collector->silent ||
        is_suspect(collector, launch))
        return true;
    const profi_clock *clock = &collector->clock;
    return profi_clock_duration_ns(clock, launch->ticks, clock->latest.ticks) >= GRACE_NS;
}

/* Whether everything that the launch ran has been seen. */
static bool judge(profi_collector *collector, profi_launch *launch, bool cut_short)
{
    bool suspect = cut_short || is_suspect(collector, launch);
    if (!lacks_records(launch))
        return !suspect || (launch->flags &
                            (PROFI_LAUNCH_KERNEL | PROFI_LAUNCH_FAILED | PROFI_LAUNCH_CAPTURED));
    if ((launch->flags & (PROFI_LAUNCH_KERNEL | PROFI_LAUNCH_UNCERTAIN)) == PROFI_LAUNCH_KERNEL) {
        launch->flags |= PROFI_LAUNCH_MISSING;
        collector->missing++;
        collector->silent |= !suspect;
    }
    /* An empty copy gives no record, but then CUPTI must be known to work. */
    return !(launch->flags & (PROFI_LAUNCH_KERNEL | PROFI_LAUNCH_GRAPH)) && !suspect &&
           !collector->silent && launch->ticket;
}

static void settle_lane(profi_collector *collector, profi_lane *lane, bool give_up)
{
    uint64_t oldest_ticket = profi_batches_oldest_for(&collector->held_batches, lane->thread);
    for (profi_launch *launch; (launch = launch_at(collector, lane->oldest_launch));) {
        bool ready = is_ready(collector, launch, oldest_ticket);
        if (!ready && !give_up)
            return;
        if (!(launch->flags & PROFI_LAUNCH_RETURNED))
            launch->flags |= PROFI_LAUNCH_UNCERTAIN;
        bool whole = judge(collector, launch, !ready);
        profi_instance *owner = launch->owner;
        if (owner) {
            owner->region.own_work_whole &= whole;
            owner->captured |= (launch->flags & PROFI_LAUNCH_CAPTURED) != 0;
        }
        lane->oldest_launch = launch->next_in_lane;
        profi_launches_settle(&collector->launches, launch);
        profi_instance_count_down(&collector->instances, owner);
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

bool profi_collector_launches_pending(const profi_collector *collector, uint64_t ticks)
{
    for (size_t i = 0; i < collector->lanes.count; i++) {
        const profi_lane *lane = profi_collector_lane(collector, i);
        if (lane->oldest_launch && launch_at(collector, lane->oldest_launch)->ticks <= ticks)
            return true;
    }
    return false;
}
