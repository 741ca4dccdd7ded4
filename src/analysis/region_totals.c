#include "analysis/region_totals.h"

#include <stdlib.h>

typedef struct {
    const prof_name *name;
    profi_distribution values;
} user_counter;

#define USER_COUNTER_COST (sizeof(user_counter) + 2 * (size_t)PROFI_ENTRY_OVERHEAD)

bool profi_counter_name_is_reserved(const char *name)
{
    static const char *const reserved[] = {
        "calls",      "host_ns", "event_ns", "gpu_ns",  "gpu_span_ns",  "other_threads_gpu_ns",
        "operations", "kernels", "memcpys",  "memsets", "memcpy_bytes", "failed_launches",
        "lost",       "thread",  "sync_ns",
    };
    for (size_t i = 0; i < PROFI_COUNT(reserved); i++)
        if (!strcmp(name, reserved[i]))
            return true;
    return false;
}

static prof_counter_type type_of(const prof_name *name)
{
    return (prof_counter_type)atomic_load_explicit(&name->counter_type, memory_order_relaxed);
}

static user_counter *counter_for(profi_region_totals *totals, const prof_name *name,
                                 profi_budget *budget)
{
    user_counter *counter = profi_map_get(&totals->user_counters, name->id);
    if (PROFI_LIKELY(counter) ||
        (budget && !profi_budget_charge(budget, PROFI_FOR_GROWTH, USER_COUNTER_COST)))
        return counter;
    counter = profi_map_emplace(&totals->user_counters, name->id, sizeof *counter);
    if (counter)
        counter->name = name;
    return counter;
}

uint64_t profi_region_totals_add_values(profi_region_totals *totals, const profi_region *region,
                                        profi_budget *budget)
{
    const profi_user_value *values = region->values.items;
    uint64_t refused = 0;
    for (size_t i = 0; i < region->values.count; i++) {
        if (!values[i].recordings)
            continue;
        user_counter *counter = counter_for(totals, values[i].name, budget);
        if (counter)
            profi_distribution_add(&counter->values, type_of(counter->name), values[i].value,
                                   budget);
        else
            refused++;
    }
    return refused;
}

bool profi_region_totals_merge(profi_region_totals *target, const profi_region_totals *source,
                               bool with_time_and_work)
{
    target->calls += source->calls;
    if (with_time_and_work) {
        profi_work_add(&target->work, &source->work);
        for (int time = 0; time < PROFI_TIMES; time++)
            profi_distribution_merge(&target->times[time], &source->times[time],
                                     PROF_COUNTER_UNSIGNED_INT);
    }
    const user_counter *from;
    for (uint32_t cursor = 0; (from = profi_map_next(&source->user_counters, &cursor));) {
        user_counter *to = counter_for(target, from->name, NULL);
        if (!to)
            return false;
        profi_distribution_merge(&to->values, &from->values, type_of(from->name));
    }
    return true;
}

void profi_region_totals_free(profi_region_totals *totals, profi_budget *budget)
{
    for (int time = 0; time < PROFI_TIMES; time++)
        profi_histogram_free(&totals->times[time].histogram, budget);
    user_counter *counter;
    for (uint32_t cursor = 0; (counter = profi_map_next(&totals->user_counters, &cursor));)
        profi_histogram_free(&counter->values.histogram, budget);
    if (budget)
        profi_budget_refund(budget, PROFI_FOR_GROWTH,
                            totals->user_counters.count * USER_COUNTER_COST);
    profi_map_free(&totals->user_counters, free);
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

static void describe_time(const profi_distribution *times, const char *const names[PROFI_PARTS],
                          prof_sample *sample)
{
    if (times->count)
        profi_distribution_describe_ns(times, (uint64_t)times->sum.integer, names, sample);
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(user_counter *const *)a)->name->text, (*(user_counter *const *)b)->name->text);
}

static void describe_user_counters(const profi_region_totals *totals, prof_sample *sample)
{
    profi_vector sorted = {0};
    if (!profi_map_sorted(&totals->user_counters, by_name, &sorted))
        profi_sample_spoil(sample);
    for (size_t i = 0; i < sorted.count; i++) {
        const user_counter *counter = profi_vector_pointer(&sorted, i);
        profi_distribution_describe(&counter->values, type_of(counter->name), counter->name->text,
                                    sample);
    }
    profi_vector_free(&sorted);
}

void profi_region_totals_describe(const profi_region_totals *totals, prof_sample *sample)
{
    const profi_distribution *times = totals->times;
    const profi_work *work = &totals->work;
    profi_sample_add_uint(sample, "calls", totals->calls);
    describe_time(&times[PROFI_HOST_TIME], PROFI_PART_NAMES("host_ns"), sample);
    describe_time(&times[PROFI_EVENT_TIME], PROFI_PART_NAMES("event_ns"), sample);

    /* A total of zero needs an instance that is known to have run nothing. */
    if (times[PROFI_GPU_TIME].count || profi_work_operations(work)) {
        profi_distribution_describe_ns(&times[PROFI_GPU_TIME], work->gpu_ns,
                                       PROFI_PART_NAMES("gpu_ns"), sample);
        describe_counts(work, sample);
    } else if (work->failed_launches) {
        profi_sample_add_uint(sample, "failed_launches", work->failed_launches);
    }
    describe_time(&times[PROFI_SPAN_TIME], PROFI_PART_NAMES("gpu_span_ns"), sample);
    if (times[PROFI_OTHER_THREADS_TIME].count || work->other_threads_gpu_ns)
        profi_distribution_describe_ns(&times[PROFI_OTHER_THREADS_TIME], work->other_threads_gpu_ns,
                                       PROFI_PART_NAMES("other_threads_gpu_ns"), sample);
    if (work->sync_ns)
        profi_sample_add_uint(sample, "sync_ns.total", work->sync_ns);
    describe_user_counters(totals, sample);
}

prof_sample *profi_region_sample(const profi_region *region, const prof_name *name, bool resolved,
                                 uint64_t lost)
{
    prof_sample *sample =
        profi_sample_create(PROF_SOURCE_INSTANCE, region->start_ns, name->text, "");
    profi_sample_add_uint(sample, "calls", 1);
    profi_sample_add_uint(sample, "thread", region->thread);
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

    const profi_user_value *values = region->values.items;
    for (size_t i = 0; i < region->values.count; i++)
        if (values[i].recordings)
            profi_sample_add_named(sample, values[i].name->text, "", type_of(values[i].name),
                                   values[i].value);
    profi_sample_add_uint(sample, "lost", lost);
    return sample;
}
