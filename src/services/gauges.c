#include "services/gauges.h"

#include "analysis/totals/counters.h"
#include "core/text.h"
#include "cuda/device.h"
#include "cuda/events.h"
#include "cuda/gauges.h"
#include "cuda/process.h"
#include "cuda/tracing.h"

#include <stdlib.h>

#define MOST_ENTRIES 16384

struct prof_gauge {
    _Atomic uint64_t value; /* a profi_value */
    prof_counter_info info;
    bool is_users; /* else it only describes a hardware metric */
};

/* The process's directory of counters. It is filled from the front and never emptied. It has no
 * lock, which a forked child could find held. */
static _Atomic(prof_gauge *) entries[MOST_ENTRIES];

/* NULL past the last. */
static const prof_gauge *entry_at(size_t index)
{
    return index < MOST_ENTRIES ? atomic_load(&entries[index]) : NULL;
}

static prof_gauge *create(const prof_counter_info *info, bool is_users)
{
    const char *texts[] = {info->name, info->unit, info->description,
                           info->category ? info->category : "user"};
    size_t bytes = sizeof(prof_gauge);
    for (size_t i = 0; i < PROFI_COUNT(texts); i++)
        bytes += strlen(texts[i] = texts[i] ? texts[i] : "") + 1;
    prof_gauge *gauge = calloc(1, bytes);
    if (!gauge)
        return NULL;
    char *end = (char *)(gauge + 1);
    for (size_t i = 0; i < PROFI_COUNT(texts); i++) {
        const char *text = texts[i];
        texts[i] = end;
        end = stpcpy(end, text) + 1;
    }
    gauge->info = (prof_counter_info){texts[0], info->type, texts[1], texts[2], texts[3]};
    gauge->is_users = is_users;
    return gauge;
}

/* The entry of that name, whether new or not; NULL if there is no room. */
static prof_gauge *add(const prof_counter_info *info, bool is_users)
{
    for (size_t at = 0; at < MOST_ENTRIES; at++) {
        prof_gauge *entry = atomic_load(&entries[at]);
        if (!entry) {
            prof_gauge *fresh = create(info, is_users);
            if (!fresh || atomic_compare_exchange_strong(&entries[at], &entry, fresh))
                return fresh;
            free(fresh);
        }
        if (!strcmp(entry->info.name, info->name))
            return entry;
    }
    return NULL;
}

void profi_directory_add_metrics(const profi_metric_set *set, const char *category)
{
    for (size_t i = 0; i < set->metrics.count; i++) {
        const profi_metric *metric = profi_metric_at(set, i);
        add(&(prof_counter_info){metric->name, metric->type, metric->unit, metric->description,
                                 category},
            false);
    }
}

prof_status profi_directory_add_gauge(const prof_counter_info *info, prof_gauge **gauge)
{
    if (!gauge)
        return PROFI_FAIL_NULL("result pointer");
    *gauge = NULL;
    size_t length;
    prof_status status =
        info ? profi_name_check(info->name, &length) : PROFI_FAIL_NULL("description");
    if (status != PROF_OK)
        return status;
    if (!*prof_counter_type_name(info->type))
        return PROFI_FAIL(PROF_ERR_INVALID, "the gauge \"%s\" needs a type",
                          profi_label_of(info->name).text);
    prof_gauge *entry = profi_counter_name_is_reserved(info->name) ? NULL : add(info, true);
    if (profi_counter_name_is_reserved(info->name) || (entry && !entry->is_users))
        return PROFI_FAIL(PROF_ERR_INVALID, "\"%s\" is a built-in counter; choose another name",
                          info->name);
    if (!entry)
        return PROFI_FAIL(PROF_ERR_LIMIT, "there is no room for more than %d gauges", MOST_ENTRIES);
    if (entry->info.type != info->type)
        return PROFI_FAIL(PROF_ERR_TYPE, "the gauge \"%s\" was registered as %s",
                          profi_label_of(info->name).text,
                          prof_counter_type_name(entry->info.type));
    *gauge = entry;
    return PROF_OK;
}

prof_status profi_directory_describe(size_t index, prof_counter_info *info)
{
    if (!info)
        return PROFI_FAIL_NULL("result pointer");
    size_t fixed = profi_built_in_count + PROFI_NVML_GAUGES;
    const prof_gauge *entry = index >= fixed ? entry_at(index - fixed) : NULL;
    if (index >= fixed && !entry)
        return PROFI_FAIL(PROF_ERR_NOT_FOUND, "there are no more counters");
    *info = entry                          ? entry->info
            : index < profi_built_in_count ? profi_built_in_counters[index]
                                           : profi_nvml_gauges[index - profi_built_in_count];
    return PROF_OK;
}

static prof_status check_gauge(const prof_gauge *gauge, bool real)
{
    if (!gauge)
        return PROFI_FAIL_NULL("gauge");
    if (profi_type_is_real(gauge->info.type) == real)
        return PROF_OK;
    return PROFI_FAIL(PROF_ERR_TYPE, "the gauge \"%s\" has the type %s: use the calls %s _double",
                      profi_label_of(gauge->info.name).text,
                      prof_counter_type_name(gauge->info.type), real ? "without" : "with");
}

static prof_status change_integer(prof_gauge *gauge, bool adds, int64_t amount)
{
    prof_status status = check_gauge(gauge, false);
    if (status != PROF_OK)
        return status;
    prof_counter_type type = gauge->info.type;
    profi_value old = {.u = atomic_load(&gauge->value)}, sum;
    do {
        bool overflows = type == PROF_COUNTER_INT
                             ? __builtin_add_overflow(adds ? old.i : 0, amount, &sum.i)
                             : __builtin_add_overflow(adds ? old.u : 0, amount, &sum.u);
        if (overflows || (type == PROF_COUNTER_UTILIZATION_LEVEL && sum.u > 10))
            return PROFI_FAIL(PROF_ERR_LIMIT, "that takes the gauge \"%s\" out of the range of %s",
                              profi_label_of(gauge->info.name).text, prof_counter_type_name(type));
    } while (!atomic_compare_exchange_weak(&gauge->value, &old.u, sum.u));
    return PROF_OK;
}

static prof_status change_real(prof_gauge *gauge, bool adds, double amount)
{
    prof_status status = check_gauge(gauge, true);
    if (status != PROF_OK)
        return status;
    profi_value old = {.u = atomic_load(&gauge->value)};
    while (!atomic_compare_exchange_weak(&gauge->value, &old.u,
                                         ((profi_value){.d = (adds ? old.d : 0) + amount}).u))
        ;
    return PROF_OK;
}

prof_status prof_gauge_set(prof_gauge *gauge, int64_t value)
{
    return change_integer(gauge, false, value);
}

prof_status prof_gauge_add(prof_gauge *gauge, int64_t amount)
{
    return change_integer(gauge, true, amount);
}

prof_status prof_gauge_set_double(prof_gauge *gauge, double value)
{
    return change_real(gauge, false, value);
}

prof_status prof_gauge_add_double(prof_gauge *gauge, double amount)
{
    return change_real(gauge, true, amount);
}

/* Whether the patterns match its name or its category. */
static bool is_chosen(const char *which, const prof_counter_info *info)
{
    return profi_list_matches(which, info->name) || profi_list_matches(which, info->category);
}

static bool chooses_memory(const char *which, const char *name)
{
    return is_chosen(which, &(prof_counter_info){.name = name, .category = PROFI_MEMORY_CATEGORY});
}

prof_status profi_gauges_track_memory(profi_run *run, const char *which)
{
    if (run->collector.tracks_memory || (!chooses_memory(which, PROFI_HELD_BYTES) &&
                                         !chooses_memory(which, PROFI_HELD_MANAGED_BYTES)))
        return PROF_OK;
    profi_run_collect(run);
    run->collector.tracks_memory = run->collector.tracing && profi_tracing_track_memory();
    return run->collector.tracks_memory
               ? PROF_OK
               : PROFI_FAIL(PROF_ERR_UNAVAILABLE, "device memory needs the source \"kernels\": %s",
                            run->sources[PROFI_SOURCE_KERNELS].reason);
}

static bool chooses_device_gauge(const char *which, uint32_t device, profi_nvml_gauge gauge,
                                 char name[64])
{
    snprintf(name, 64, "gpu%u.%s", device, profi_nvml_gauges[gauge].name);
    return is_chosen(which, &profi_nvml_gauges[gauge]) || profi_list_matches(which, name);
}

/* This does not ask the driver, so that a choice of other gauges works without one. */
static bool chooses_any_device_gauge(const char *which)
{
    char name[64];
    uint32_t devices = strpbrk(which, "0123456789") ? PROFI_MAX_DEVICES : 1;
    for (uint32_t device = 0; device < devices; device++)
        for (profi_nvml_gauge gauge = 0; gauge < PROFI_NVML_GAUGES; gauge++)
            if (chooses_device_gauge(which, device, gauge, name))
                return true;
    return false;
}

prof_status profi_gauges_read_devices(const char *which, prof_sample *sample)
{
    char name[64], reason[PROFI_MESSAGE_BYTES];
    if (!chooses_any_device_gauge(which))
        return PROF_OK;
    if (!profi_events_load(reason))
        return PROFI_FAIL(PROF_ERR_UNAVAILABLE, "%s", reason);
    for (uint32_t device = 0, count = profi_device_count(); device < count; device++) {
        for (profi_nvml_gauge gauge = 0; gauge < PROFI_NVML_GAUGES; gauge++) {
            if (!chooses_device_gauge(which, device, gauge, name))
                continue;
            prof_status status = profi_nvml_load();
            profi_value value;
            if (status != PROF_OK)
                return status;
            profi_cuda_note_use(PROFI_USE_SAMPLING);
            if (profi_nvml_read(device, gauge, &value))
                profi_sample_add_named(sample, name, "", profi_nvml_gauges[gauge].type, value);
        }
    }
    return PROF_OK;
}

void profi_gauges_read_process(const char *which, bool tracks_memory, prof_sample *sample)
{
    const prof_gauge *gauge;
    for (size_t i = 0; (gauge = entry_at(i)); i++)
        if (gauge->is_users && is_chosen(which, &gauge->info))
            profi_sample_add(sample, gauge->info.name, gauge->info.type,
                             (profi_value){.u = gauge->value});
    profi_memory_held held = profi_allocations_held();
    tracks_memory = tracks_memory && held.known && profi_tracing_is_attached();
    if (tracks_memory && chooses_memory(which, PROFI_HELD_BYTES))
        profi_sample_add_uint(sample, PROFI_HELD_BYTES, held.bytes);
    if (tracks_memory && chooses_memory(which, PROFI_HELD_MANAGED_BYTES))
        profi_sample_add_uint(sample, PROFI_HELD_MANAGED_BYTES, held.managed_bytes);
}

static void add_deltas(prof_sample *now, const prof_sample *since)
{
    for (size_t i = 0, count = prof_sample_counter_count(now); i < count; i++) {
        prof_counter counter = *prof_sample_counter(now, i);
        const prof_counter *old = prof_sample_find(since, counter.name);
        if (!old || old->type != counter.type)
            continue;
        if (profi_type_is_real(counter.type))
            profi_sample_add_named(now, counter.name, ".delta", PROF_COUNTER_DOUBLE,
                                   (profi_value){.d = counter.value.d - old->value.d});
        else
            profi_sample_add_named(now, counter.name, ".delta", PROF_COUNTER_INT,
                                   (profi_value){.u = counter.value.u - old->value.u});
    }
}

prof_status profi_gauges_read_now(profi_run *run, const char *which, const prof_sample *since,
                                  prof_sample **now)
{
    profi_run_lock(run);
    profi_run_collect(run);
    prof_status memory = profi_gauges_track_memory(run, which);
    bool tracks_memory = run->collector.tracks_memory;
    profi_run_unlock(run);

    prof_sample *sample = profi_sample_create(PROF_SOURCE_TICK, profi_monotonic_ns(), "", "");
    profi_gauges_read_process(which, tracks_memory, sample);
    prof_status status = profi_gauges_read_devices(which, sample);
    /* A pattern such as "*" gives what there is. Only a read that gives nothing is an error. */
    if (sample && !sample->out_of_memory && !prof_sample_counter_count(sample)) {
        prof_sample_free(sample);
        if (status != PROF_OK || memory != PROF_OK)
            return status != PROF_OK ? status : memory;
        return PROFI_FAIL(
            PROF_ERR_NOT_FOUND,
            "no gauge matches \"%s\"; those of devices appear once CUDA is initialised",
            profi_label_of(which).text);
    }
    add_deltas(sample, since);
    return profi_sample_finish(sample, now);
}
