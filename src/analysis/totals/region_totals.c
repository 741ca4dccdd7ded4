/* The totals of a set of instances, and the counters that describe them. */
#include "analysis/totals/totals.h"

#include <stdlib.h>

typedef struct {
    const prof_name *name;
    profi_distribution values;
} user_counter;

static uint64_t counter_cost(const prof_name *name)
{
    return sizeof(user_counter) + 2 * (size_t)PROFI_ROW_OVERHEAD +
           PROFI_STATISTICS * profi_name_copy_cost(name);
}

static prof_counter_type type_of(const prof_name *name)
{
    return (prof_counter_type)atomic_load_explicit(&name->counter_type, memory_order_relaxed);
}

static user_counter *counter_for(profi_map *counters, const prof_name *name, bool is_new,
                                 profi_budget *budget)
{
    user_counter *counter = profi_map_get(counters, name->id);
    unsigned fill = is_new ? PROFI_FILL_NEW_REGIONS_COUNTERS : PROFI_FILL_GROWTH;
    if (PROFI_LIKELY(counter) ||
        (budget && !profi_budget_charge_up_to(budget, PROFI_FOR_GROWTH, fill, counter_cost(name))))
        return counter;
    counter = profi_map_emplace(counters, name->id, sizeof *counter);
    if (counter)
        counter->name = name;
    return counter;
}

uint64_t profi_counters_add(profi_map *counters, const profi_user_value *values, size_t count,
                            bool is_new, profi_budget *budget)
{
    uint64_t refused = 0;
    for (size_t i = 0; i < count; i++) {
        if (!values[i].recordings)
            continue;
        user_counter *counter = counter_for(counters, values[i].name, is_new, budget);
        if (counter)
            profi_distribution_add(&counter->values, type_of(counter->name), values[i].value,
                                   budget);
        else
            refused++;
    }
    return refused;
}

/* GPU time and event time are never mixed in one rate. */
typedef struct profi_timed_amounts {
    profi_rates by_gpu, by_events;
    uint32_t device;
} timed_amounts;

void profi_region_totals_add_rates(profi_region_totals *totals, const profi_region *region)
{
    bool by_gpu = region->own_work_whole && region->work.gpu_ns;
    timed_amounts added =
        totals->amounts ? *totals->amounts : (timed_amounts){.device = UINT32_MAX};
    if ((!by_gpu && (!region->has_event || region->work.disturbed)) ||
        !profi_rates_add(by_gpu ? &added.by_gpu : &added.by_events, region,
                         by_gpu ? region->work.gpu_ns : region->event_ns))
        return;
    added.device = by_gpu ? region->device : added.device;
    if (totals->amounts || (totals->amounts = malloc(sizeof added)))
        *totals->amounts = added;
}

static bool merge_amounts(profi_region_totals *target, const timed_amounts *from)
{
    if (!from)
        return true;
    timed_amounts *to =
        target->amounts ? target->amounts : (target->amounts = calloc(1, sizeof *to));
    for (int i = 0; to && i < PROFI_AMOUNTS; i++) {
        to->by_gpu.amounts[i] += from->by_gpu.amounts[i];
        to->by_gpu.ns[i] += from->by_gpu.ns[i];
        to->by_events.amounts[i] += from->by_events.amounts[i];
        to->by_events.ns[i] += from->by_events.ns[i];
        to->device = from->device;
    }
    return to != NULL;
}

bool profi_region_totals_merge(profi_region_totals *target, const profi_region_totals *source,
                               bool with_time_and_work)
{
    target->calls += source->calls;
    if (with_time_and_work) {
        if (!merge_amounts(target, source->amounts))
            return false;
        profi_work_add(&target->work, &source->work);
        target->cut_host_ns += source->cut_host_ns;
        for (int time = 0; time < PROFI_TIMES; time++)
            profi_distribution_merge(&target->times[time], &source->times[time],
                                     PROF_COUNTER_UNSIGNED_INT);
    }
    const user_counter *from;
    for (uint32_t cursor = 0; (from = profi_map_next(&source->user_counters, &cursor));) {
        user_counter *to = counter_for(&target->user_counters, from->name, false, NULL);
        if (!to)
            return false;
        profi_distribution_merge(&to->values, &from->values, type_of(from->name));
    }
    return true;
}

void profi_counters_free(profi_map *counters, profi_budget *budget)
{
    user_counter *counter;
    for (uint32_t cursor = 0; (counter = profi_map_next(counters, &cursor));) {
        profi_histogram_free(&counter->values.histogram, budget);
        if (budget)
            profi_budget_refund(budget, PROFI_FOR_GROWTH, counter_cost(counter->name));
    }
    profi_map_free(counters, free);
}

void profi_region_totals_free(profi_region_totals *totals, profi_budget *budget)
{
    for (int time = 0; time < PROFI_TIMES; time++)
        profi_histogram_free(&totals->times[time].histogram, budget);
    profi_counters_free(&totals->user_counters, budget);
    free(totals->amounts);
    *totals = (profi_region_totals){0};
}

static void describe_counts(const profi_work *work, prof_sample *sample)
{
    profi_sample_add_uint(sample, "operations", profi_work_operations(work));
    profi_sample_add_uint(sample, "kernels", work->operations[PROFI_KERNEL]);
    profi_sample_add_uint(sample, "memcpys", work->operations[PROFI_MEMCPY]);
    profi_sample_add_uint(sample, "memsets", work->operations[PROFI_MEMSET]);
    profi_sample_add_uint(sample, "memcpy_bytes", work->memcpy_bytes);
    profi_sample_add_uint(sample, "failed_launches", work->failed_launches);
}

void profi_work_describe(const profi_work *work, prof_sample *sample)
{
    profi_sample_add_uint(sample, "gpu_ns.total", work->gpu_ns);
    describe_counts(work, sample);
}

static void describe_time(const profi_distribution *times,
                          const char *const names[PROFI_STATISTICS], prof_sample *sample)
{
    if (times->count)
        profi_distribution_describe_ns(times, (uint64_t)times->sum.integer, names, sample);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(user_counter *const *)a)->name->text, (*(user_counter *const *)b)->name->text);
}

void profi_counters_describe(const profi_map *counters, prof_sample *sample)
{
    profi_vector sorted = {0};
    if (!profi_map_sorted(counters, by_name, &sorted))
        profi_sample_spoil(sample);
    for (size_t i = 0; i < sorted.count; i++) {
        const user_counter *counter = profi_vector_pointer(&sorted, i);
        profi_distribution_describe(&counter->values, type_of(counter->name), counter->name->text,
                                    sample);
    }
    profi_vector_free(&sorted);
}

void profi_region_totals_describe(const profi_region_totals *totals, profi_device_source devices,
                                  prof_sample *sample)
{
    const profi_distribution *times = totals->times;
    const profi_work *work = &totals->work;
    profi_sample_add_uint(sample, "calls", totals->calls);
    if (times[PROFI_HOST_TIME].count || totals->cut_host_ns)
        profi_distribution_describe_ns(&times[PROFI_HOST_TIME],
                                       (uint64_t)times[PROFI_HOST_TIME].sum.integer +
                                           totals->cut_host_ns,
                                       PROFI_STATISTIC_NAMES("host_ns"), sample);
    describe_time(&times[PROFI_EVENT_TIME], PROFI_STATISTIC_NAMES("event_ns"), sample);

    /* A total of zero needs an instance that is known to have run nothing. */
    if (times[PROFI_GPU_TIME].count || profi_work_operations(work)) {
        profi_distribution_describe_ns(&times[PROFI_GPU_TIME], work->gpu_ns,
                                       PROFI_STATISTIC_NAMES("gpu_ns"), sample);
        describe_counts(work, sample);
    } else if (work->failed_launches) {
        profi_sample_add_uint(sample, "failed_launches", work->failed_launches);
    }
    describe_time(&times[PROFI_SPAN_TIME], PROFI_STATISTIC_NAMES("gpu_span_ns"), sample);
    if (times[PROFI_OTHER_THREADS_TIME].count || work->other_threads_gpu_ns)
        profi_distribution_describe_ns(&times[PROFI_OTHER_THREADS_TIME], work->other_threads_gpu_ns,
                                       PROFI_STATISTIC_NAMES("other_threads_gpu_ns"), sample);
    if (work->sync_ns)
        profi_sample_add_uint(sample, "sync_ns.total", work->sync_ns);
    if (work->disturbed)
        profi_sample_add_uint(sample, "disturbed", work->disturbed);
    if (!totals->user_counters.count)
        return;
    profi_counters_describe(&totals->user_counters, sample);
    const timed_amounts *amounts = totals->amounts;
    bool by_gpu = amounts && (amounts->by_gpu.ns[PROFI_FLOPS] || amounts->by_gpu.ns[PROFI_BYTES]);
    profi_device_identity device =
        by_gpu ? devices.identify(devices.context, amounts->device) : (profi_device_identity){0};
    profi_derive(sample, ".mean",
                 by_gpu    ? &amounts->by_gpu
                 : amounts ? &amounts->by_events
                           : NULL,
                 &device);
}

static void add_values(prof_sample *sample, const profi_user_value *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (values[i].recordings)
            profi_sample_add_named(sample, values[i].name->text, "", type_of(values[i].name),
                                   values[i].value);
}

prof_sample *profi_region_sample(const profi_region *region, const prof_name *name, bool resolved,
                                 uint64_t lost)
{
    prof_sample *sample =
        profi_sample_create(PROF_SOURCE_INSTANCE, region->start_ns, name->text, "");
    profi_sample_add_uint(sample, "calls", 1);
    profi_sample_add_uint(sample, "thread", region->thread);
    if (!region->replayed)
        profi_sample_add_uint(sample, "host_ns", region->host_ns);
    if (region->has_event)
        profi_sample_add_uint(sample, "event_ns", region->event_ns);
    if (resolved && region->own_work_whole) {
        profi_sample_add_uint(sample, "gpu_ns", region->work.gpu_ns);
        if (profi_work_operations(&region->work))
            profi_sample_add_uint(sample, "gpu_span_ns", region->gpu_span_ns);
        describe_counts(&region->work, sample);
        profi_sample_add_uint(sample, "sync_ns", region->work.sync_ns);
    }
    if (resolved && region->other_work_whole)
        profi_sample_add_uint(sample, "other_threads_gpu_ns", region->work.other_threads_gpu_ns);

    if (region->work.disturbed)
        profi_sample_add_uint(sample, "disturbed", region->work.disturbed);
    add_values(sample, region->values.items, region->values.count);
    add_values(sample, &region->energy, resolved);
    profi_sample_add_uint(sample, "lost", lost);
    return sample;
}

prof_sample *profi_tick_sample(const profi_reading *reading, uint64_t lost)
{
    prof_sample *sample = profi_sample_create(PROF_SOURCE_TICK, reading->time_ns, "", "");
    add_values(sample, reading->values.items, reading->values.count);
    profi_sample_add_uint(sample, "lost", lost);
    return sample;
}
