#include "collect/instances.h"

#include "cuda/gauges.h"

#define SHARERS_KEPT 64 /* a longer list is freed, or in time every instance would have one */

static PROFI_NOINLINE profi_instance *allocate(profi_instances *instances)
{
    profi_instance *instance = PROFI_ARENA_NEW(&instances->memory, profi_instance);
    if (!instance)
        return NULL;
    instance->next_allocated = instances->allocated;
    instances->allocated = instance;
    instances->allocated_count++;
    return instance;
}

void profi_instances_destroy(profi_instances *instances)
{
    for (profi_instance *instance = instances->allocated; instance;
         instance = instance->next_allocated) {
        if (instance->pair)
            profi_pair_release(instance->pair);
        profi_vector_free(&instance->region.values);
        profi_vector_free(&instance->sharers);
        profi_vector_free(&instance->graphs);
    }
    profi_arena_free(&instances->memory);
}

profi_instance *profi_instance_open(profi_instances *instances, profi_instance *parent,
                                    const profi_path *path, bool traced)
{
    profi_instance *instance = instances->free;
    if (PROFI_LIKELY(instance))
        instances->free = instance->next_free;
    else if (!(instance = allocate(instances)))
        return NULL;
    if (instances->free)
        profi_instance_prefetch(instances->free);

    profi_region *region = &instance->region;
    region->path = path;
    region->work = (profi_work){0};
    region->values.count = 0;
    region->has_event = region->detached = region->replayed = false;
    region->own_work_whole = region->other_work_whole = traced;
    instance->parent = parent;
    instance->first_ns = UINT64_MAX;
    instance->last_ns = instance->sequence = 0;
    instance->awaited = 1;
    region->energy.recordings = 0;
    instance->ran_work_in_capture = instance->work_went_outside = false;
    instance->tracks_memory = instance->asked_for_energy = false;
    instance->gave_nothing = instance->unlisted = instance->lacks_values = false;
    instance->span = instance->host = NULL;
    region->helpers_gpu_ns = 0;
    instance->role = PROFI_ROLE_REGION;
    instance->graphs.count = 0;
    instance->opened_at = instances->boundaries;
    if (parent)
        parent->awaited++;
    return instance;
}

static void recycle(profi_instances *instances, profi_instance *instance)
{
    if (instance->awaited || instance->holders)
        return;
    instance->next_free = instances->free;
    instances->free = instance;
}

void profi_instance_release(profi_instances *instances, profi_instance *instance)
{
    instance->holders--;
    recycle(instances, instance);
}

static void pass_own_work(const profi_instance *from, profi_instance *to)
{
    profi_work_add(&to->region.work, &from->region.work);
    profi_instance_cover(to, from->first_ns, from->last_ns, from->region.device);
    to->region.own_work_whole &= from->region.own_work_whole;
    to->gave_nothing |= from->gave_nothing;
}

static void report(profi_instances *instances, const profi_instance *instance, unsigned steps)
{
    if (PROFI_LIKELY(!instance->unlisted))
        PROFI_EMIT(instances->sink, region, &instance->region, steps);
}

static PROFI_NOINLINE void resolve_visit(profi_instances *instances, const profi_instance *visit)
{
    if (!visit->reenters)
        pass_own_work(visit, visit->span);
    profi_instance_count_down(instances, visit->span);
}

static PROFI_NOINLINE void resolve_helper(profi_instances *instances, const profi_instance *helper)
{
    helper->host->region.helpers_gpu_ns += helper->region.work.gpu_ns;
    profi_instance_count_down(instances, helper->host);
}

/* Reports the instance as resolved, along with any other `steps`. Returns its parent, which the
 * caller must count down. */
static profi_instance *resolve(profi_instances *instances, profi_instance *instance, unsigned steps)
{
    profi_region *region = &instance->region;
    profi_instance *parent = instance->parent;
    if (parent) {
        pass_own_work(instance, parent);
        parent->region.helpers_gpu_ns += region->helpers_gpu_ns;
        parent->region.other_work_whole &= region->other_work_whole;
        /* Its path is not beneath its parent's, so the totals would not pass its work up. */
        if (PROFI_UNLIKELY(region->path->catch_all) && region->path != parent->region.path)
            PROFI_EMIT(instances->sink, other_work, parent->region.path, region->start_ns,
                       &region->work);
    }
    /* Its launches were not measured: they have not run, or another tool got their records. */
    if (instance->gave_nothing && !profi_work_operations(&region->work))
        region->own_work_whole = false;
    region->own_work_whole &= !instance->work_went_outside;
    region->gpu_start_ns = instance->first_ns;
    region->gpu_span_ns = instance->last_ns - instance->first_ns;
    report(instances, instance, steps | PROFI_REGION_RESOLVED);
    if (PROFI_UNLIKELY(instance->role == PROFI_ROLE_VISIT))
        resolve_visit(instances, instance);
    if (PROFI_UNLIKELY(instance->host))
        resolve_helper(instances, instance);
    recycle(instances, instance);
    return parent;
}

static void resolve_share(profi_instances *instances, profi_instance *share)
{
    if (*share->kept_in == share)
        *share->kept_in = NULL;
    bool of_ranges = share->role == PROFI_ROLE_RANGES_SHARE;
    profi_work others = {.other_threads_gpu_ns = share->region.work.gpu_ns};
    for (size_t i = 0; i < share->sharers.count; i++) {
        profi_instance *sharer = profi_vector_pointer(&share->sharers, i);
        if (of_ranges) {
            pass_own_work(share, sharer);
        } else {
            profi_work_add(&sharer->region.work, &others);
            sharer->region.other_work_whole &= share->region.own_work_whole;
        }
        PROFI_EMIT(instances->sink, other_work, sharer->region.path, share->region.start_ns,
                   of_ranges ? &share->region.work : &others);
        profi_instance_count_down(instances, sharer);
    }
    instances->sharer_count -= share->sharers.count;
    share->sharers.count = 0;
    if (share->sharers.capacity > SHARERS_KEPT)
        profi_vector_free(&share->sharers);
    recycle(instances, share);
}

static void remove_pending(profi_instances *instances, const profi_instance *instance)
{
    *(instance->older ? &instance->older->newer : &instances->oldest) = instance->newer;
    *(instance->newer ? &instance->newer->older : &instances->newest) = instance->older;
}

/* Once its GPU work is known, and only then, a long region also waits for its energy. */
static bool awaits_energy(profi_instances *instances, profi_instance *instance)
{
    if (instance->last_ns - instance->first_ns < profi_energy_shortest_ns ||
        instance->asked_for_energy || !instance->last_ns || !instance->region.own_work_whole)
        return false;
    instance->asked_for_energy = true;
    instance->awaited++;
    instance->next_metered = instances->metered;
    instances->metered = instance;
    return true;
}

void profi_instances_take_energy(profi_instances *instances)
{
    profi_instance *waiting = instances->metered;
    instances->metered = NULL;
    for (profi_instance *instance; (instance = waiting);) {
        waiting = instance->next_metered;
        profi_user_value *energy = &instance->region.energy;
        prof_status status = profi_energy_between(instance->region.device, instance->first_ns,
                                                  instance->last_ns, &energy->value.d);
        if (status == PROF_PENDING) {
            instance->next_metered = instances->metered;
            instances->metered = instance;
            continue;
        }
        energy->name = profi_names_counter(instances->names, "energy_j", PROF_COUNTER_DOUBLE);
        energy->recordings = status == PROF_OK && energy->name;
        profi_instance_count_down(instances, instance);
    }
}

void profi_instance_count_down(profi_instances *instances, profi_instance *instance)
{
    while (instance && !--instance->awaited) {
        if (instance->role == PROFI_ROLE_RANGES_SHARE ||
            instance->role == PROFI_ROLE_OTHERS_SHARE) {
            resolve_share(instances, instance);
            return;
        }
        if (PROFI_UNLIKELY(awaits_energy(instances, instance)))
            return;
        remove_pending(instances, instance);
        instance = resolve(instances, instance, 0);
    }
}

void profi_instance_close(profi_instances *instances, profi_instance *instance, profi_pair *pair)
{
    instance->sequence = ++instances->closed_count;
    if (pair) {
        instance->pair = pair;
        instance->next_timed = instances->timed;
        instances->timed = instance;
        instance->awaited++;
    }
    if (--instance->awaited ||
        PROFI_UNLIKELY(instance->last_ns && awaits_energy(instances, instance))) {
        report(instances, instance, PROFI_REGION_CLOSED);
        instance->older = instances->newest;
        instance->newer = NULL;
        *(instance->older ? &instance->older->newer : &instances->oldest) = instance;
        instances->newest = instance;
        return;
    }
    /* The parent is still open, so this is not the last thing that it awaits. */
    profi_instance *parent = resolve(instances, instance, PROFI_REGION_CLOSED);
    if (parent)
        parent->awaited--;
}

void profi_instance_abandon(profi_instances *instances, profi_instance *instance)
{
    instance->unlisted = true;
    profi_instance_close(instances, instance, instance->pair);
}

void profi_instances_take_event_times(profi_instances *instances, bool give_up)
{
    for (profi_instance **link = &instances->timed, *instance; (instance = *link);) {
        profi_pair_state state = atomic_load(&instance->pair->state);
        if (state == PROFI_PAIR_PENDING && !give_up) {
            link = &instance->next_timed;
            continue;
        }
        *link = instance->next_timed;
        profi_region *region = &instance->region;
        region->has_event = state == PROFI_PAIR_RESOLVED && instance->pair->milliseconds >= 0;
        if (!region->has_event) {
            profi_lose(instances->losses, PROFI_LOST_EVENTS, 1);
        } else {
            region->event_ns = (uint64_t)((double)instance->pair->milliseconds * PROFI_MS + 0.5);
            report(instances, instance, PROFI_REGION_TIMED);
        }
        profi_pair_release(instance->pair);
        instance->pair = NULL;
        profi_instance_count_down(instances, instance);
    }
}

bool profi_instances_pending(const profi_instances *instances, const prof_name *name,
                             uint64_t sequence)
{
    for (const profi_instance *instance = instances->oldest;
         instance && instance->sequence <= sequence; instance = instance->newer)
        if (!name || (instance->region.path->name == name && !instance->unlisted))
            return true;
    return false;
}

void profi_instance_note_gap(profi_instance *instance)
{
    instance->region.own_work_whole = false;
    instance->lacks_values = true;
    profi_user_value *values = instance->region.values.items;
    for (size_t i = 0; i < instance->region.values.count; i++)
        values[i].recordings = 0;
}

/* False if the sum does not fit. */
static bool accumulate(profi_user_value *sum, profi_value value)
{
    sum->recordings++;
    switch (atomic_load_explicit(&sum->name->counter_type, memory_order_relaxed)) {
    case PROF_COUNTER_INT:
        return !__builtin_add_overflow(sum->value.i, value.i, &sum->value.i);
    case PROF_COUNTER_UNSIGNED_INT:
        return !__builtin_add_overflow(sum->value.u, value.u, &sum->value.u);
    case PROF_COUNTER_PERCENT:
        sum->value.d += (value.d - sum->value.d) / (double)sum->recordings;
        return true;
    default:
        sum->value.d += value.d;
        return true;
    }
}

void profi_instance_add_value(profi_instances *instances, profi_instance *instance,
                              const prof_name *name, profi_value value)
{
    profi_vector *values = &instance->region.values;
    profi_user_value *items = values->items;
    size_t low = 0;
    for (size_t high = values->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (items[middle].name->id < name->id)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < values->count && items[low].name == name) {
        if (items[low].recordings && !accumulate(&items[low], value)) {
            items[low].recordings = 0;
            profi_lose(instances->losses, PROFI_LOST_INVALID, 1);
        }
        return;
    }
    profi_user_value *added = low == values->count
                                  ? profi_vector_push(values, sizeof *added)
                                  : profi_vector_insert(values, sizeof *added, low);
    if (added)
        *added = (profi_user_value){name, value, !instance->lacks_values};
    else
        profi_lose(instances->losses, PROFI_LOST_NO_ROOM, 1);
}
