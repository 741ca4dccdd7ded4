#include "services/directory.h"

#include "analysis/built_in_counters.h"
#include "core/names.h"
#include "core/text.h"
#include "cuda/gauges.h"
#include "runtime/api.h"

#include <stdlib.h>
#include <string.h>

#define MOST_ENTRIES 16384

/* Filled from the front and never emptied. It has no lock, which a forked child could find held. */
static _Atomic(prof_gauge *) entries[MOST_ENTRIES];

const prof_gauge *profi_directory_entry(size_t index)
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

void profi_directory_add_metrics(const profi_metric_set *set, const char *prefix,
                                 const char *category)
{
    for (size_t i = 0; i < set->metrics.count; i++) {
        const profi_metric *metric = profi_metric_at(set, i);
        char name[sizeof metric->name + 16];
        snprintf(name, sizeof name, "%s%s", prefix, metric->name);
        add(&(prof_counter_info){name, metric->type, metric->unit, metric->description, category},
            false);
    }
}

prof_status profi_gauge_register(const prof_counter_info *info, prof_gauge **gauge)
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

prof_status profi_counter_describe(size_t index, prof_counter_info *info)
{
    if (!info)
        return PROFI_FAIL_NULL("result pointer");
    size_t fixed = profi_built_in_count + PROFI_NVML_GAUGES;
    const prof_gauge *entry = index >= fixed ? profi_directory_entry(index - fixed) : NULL;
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
