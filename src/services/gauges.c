#include "services/gauges.h"

#include "analysis/built_in_counters.h"
#include "core/text.h"
#include "cuda/device.h"
#include "cuda/events.h"
#include "cuda/gauges.h"
#include "cuda/process.h"
#include "cuda/tracing.h"
#include "runtime/api.h"
#include "runtime/reading.h"
#include "services/directory.h"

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

/* Told without the driver, which a choice of other gauges must not need. */
static bool chooses_any_device_gauge(const char *which)
{
    char name[64];
    uint32_t devices = strpbrk(which, "0123456789") ? PROFI_MAX_DEVICES : 1;
    for (uint32_t device = 0; device < devices; device++)
        for (int gauge = 0; gauge < PROFI_NVML_GAUGES; gauge++)
            if (chooses_device_gauge(which, device, gauge, name))
                return true;
    return false;
}

static prof_status read_devices(const char *which, prof_sample *sample)
{
    char name[64], reason[PROFI_MESSAGE_BYTES];
    if (!chooses_any_device_gauge(which))
        return PROF_OK;
    if (!profi_events_load(reason))
        return PROFI_FAIL(PROF_ERR_UNAVAILABLE, "%s", reason);
    for (uint32_t device = 0, count = profi_device_count(); device < count; device++) {
        for (int gauge = 0; gauge < PROFI_NVML_GAUGES; gauge++) {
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

prof_status profi_gauges_read(const char *which, bool tracks_memory, prof_sample *sample)
{
    const prof_gauge *gauge;
    for (size_t i = 0; (gauge = profi_directory_entry(i)); i++)
        if (gauge->is_users && is_chosen(which, &gauge->info))
            profi_sample_add(sample, gauge->info.name, gauge->info.type,
                             (profi_value){.u = gauge->value});
    profi_memory_held held = profi_allocations_held();
    tracks_memory = tracks_memory && held.known && profi_tracing_is_attached();
    if (tracks_memory && chooses_memory(which, PROFI_HELD_BYTES))
        profi_sample_add_uint(sample, PROFI_HELD_BYTES, held.bytes);
    if (tracks_memory && chooses_memory(which, PROFI_HELD_MANAGED_BYTES))
        profi_sample_add_uint(sample, PROFI_HELD_MANAGED_BYTES, held.managed_bytes);
    return read_devices(which, sample);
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

prof_status profi_read_gauges(const char *which, const prof_sample *since, prof_sample **now)
{
    if (!now)
        return PROFI_FAIL_NULL("result pointer");
    *now = NULL;
    profi_run *run;
    prof_status status = which ? profi_reading_begin(&run) : PROFI_FAIL_NULL("list of gauges");
    if (status != PROF_OK)
        return status;
    prof_status memory = profi_gauges_track_memory(run, which);
    bool tracks_memory = run->collector.tracks_memory;
    profi_reading_end(run);

    prof_sample *sample = profi_sample_create(PROF_SOURCE_TICK, profi_monotonic_ns(), "", "");
    status = profi_gauges_read(which, tracks_memory, sample);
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
