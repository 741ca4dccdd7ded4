#include "cuda/profiling/profiling_api.h"

#include "core/amounts.h"
#include "core/text.h"

#include <stdlib.h>
#include <string.h>

#define NAME_BYTES sizeof((profi_metric *)0)->name
#define SUGGESTIONS 3

prof_status profi_catalog_open(const char *chip, bool sampled, profi_catalog **catalog)
{
    CUpti_Profiler_Host_GetSupportedChips_Params chips =
        PROFI_PARAMS(CUpti_Profiler_Host_GetSupportedChips_Params, .numChips = 0);
    prof_status status = PROFI_CALL(cuptiProfilerHostGetSupportedChips, &chips);
    char known[PROFI_MESSAGE_BYTES / 2] = "";
    for (size_t i = 0; status == PROF_OK && i < chips.numChips; i++) {
        if (profi_list_matches(chip, chips.ppChipNames[i]) && !strpbrk(chip, "*?[,")) {
            CUpti_Profiler_Host_Initialize_Params init = PROFI_PARAMS(
                CUpti_Profiler_Host_Initialize_Params, .pChipName = chips.ppChipNames[i],
                .profilerType =
                    sampled ? CUPTI_PROFILER_TYPE_PM_SAMPLING : CUPTI_PROFILER_TYPE_RANGE_PROFILER);
            status = PROFI_CALL(cuptiProfilerHostInitialize, &init);
            *catalog = init.pHostObject;
            return status;
        }
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, " %s", chips.ppChipNames[i]);
    }
    return status != PROF_OK
               ? status
               : PROFI_FAIL(PROF_ERR_UNSUPPORTED,
                            "this CUPTI knows no chip \"%s\"; use a later one, or one of%s",
                            profi_label_of(chip).text, known);
}

void profi_catalog_close(profi_catalog *catalog)
{
    if (catalog)
        profi_profiling.cuptiProfilerHostDeinitialize(
            &PROFI_PARAMS(CUpti_Profiler_Host_Deinitialize_Params, .pHostObject = catalog));
}

/* A metric without its suffix. CUPTI owns its texts. */
typedef struct {
    const char *name, *unit, *description;
    CUpti_MetricType kind;
    const char **suffixes;
    size_t suffix_count;
} base_metric;

static bool find_base(profi_catalog *catalog, const char *name, base_metric *base)
{
    CUpti_Profiler_Host_GetMetricProperties_Params about =
        PROFI_PARAMS(CUpti_Profiler_Host_GetMetricProperties_Params, .pHostObject = catalog,
                     .pMetricName = name);
    if (profi_profiling.cuptiProfilerHostGetMetricProperties(&about) != CUPTI_SUCCESS)
        return false;
    CUpti_Profiler_Host_GetSubMetrics_Params suffixes =
        PROFI_PARAMS(CUpti_Profiler_Host_GetSubMetrics_Params, .pHostObject = catalog,
                     .metricType = about.metricType, .pMetricName = name);
    if (profi_profiling.cuptiProfilerHostGetSubMetrics(&suffixes) != CUPTI_SUCCESS)
        return false;
    *base = (base_metric){name,
                          about.pDimUnit ? about.pDimUnit : "",
                          about.pDescription ? about.pDescription : "",
                          about.metricType,
                          suffixes.ppSubMetrics,
                          suffixes.numOfSubmetrics};
    return true;
}

static const char *usual_suffix(const base_metric *base)
{
    if (base->kind == CUPTI_METRIC_TYPE_COUNTER)
        return ".sum";
    if (base->kind == CUPTI_METRIC_TYPE_THROUGHPUT)
        return PROFI_OF_ELAPSED;
    return strstr(base->name, "_rate") ? ".pct" : ".ratio";
}

static profi_metric describe(const base_metric *base, const char *suffix)
{
    profi_metric metric = {.description = base->description, .type = PROF_COUNTER_DOUBLE};
    snprintf(metric.name, sizeof metric.name, "%s%s", base->name, suffix);
    bool rate = strstr(suffix, ".per_second"), per_cycle = strstr(suffix, ".per_cycle");
    if (strstr(suffix, ".pct"))
        metric.type = PROF_COUNTER_PERCENT;
    else if (rate && strstr(base->unit, "byte"))
        metric.type = PROF_COUNTER_THROUGHPUT;
    else if (!strcmp(suffix, ".sum") || !strcmp(suffix, ".min") || !strcmp(suffix, ".max"))
        metric.type = PROF_COUNTER_UNSIGNED_INT;
    if (metric.type == PROF_COUNTER_PERCENT)
        strcpy(metric.unit, "%");
    else
        snprintf(metric.unit, sizeof metric.unit, "%s%s", *base->unit ? base->unit : "1",
                 rate        ? "/s"
                 : per_cycle ? "/cycle"
                             : "");
    return metric;
}

static void copy_base_name(const char *name, char base_name[NAME_BYTES])
{
    snprintf(base_name, NAME_BYTES, "%.*s", (int)strcspn(name, "."), name);
}

bool profi_catalog_find(profi_catalog *catalog, const char *name, profi_metric *metric)
{
    char base_name[NAME_BYTES];
    base_metric base;
    copy_base_name(name, base_name);
    if (!find_base(catalog, base_name, &base))
        return false;
    for (size_t i = 0; i < base.suffix_count; i++) {
        if (!strcmp(name + strlen(base_name), base.suffixes[i])) {
            *metric = describe(&base, base.suffixes[i]);
            return true;
        }
    }
    return false;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* CUPTI owns the names. */
static prof_status list_bases(profi_catalog *catalog, profi_vector *names)
{
    for (int kind = 0; kind < CUPTI_METRIC_TYPE__COUNT; kind++) {
        CUpti_Profiler_Host_GetBaseMetrics_Params bases =
            PROFI_PARAMS(CUpti_Profiler_Host_GetBaseMetrics_Params, .pHostObject = catalog,
                         .metricType = (CUpti_MetricType)kind);
        prof_status status = PROFI_CALL(cuptiProfilerHostGetBaseMetrics, &bases);
        if (status != PROF_OK)
            return status;
        for (size_t i = 0; i < bases.numMetrics; i++)
            if (!profi_vector_push_pointer(names, (void *)bases.ppMetricNames[i]))
                return PROFI_FAIL_NO_MEMORY();
    }
    if (names->count)
        qsort(names->items, names->count, sizeof(void *), by_text);
    return PROF_OK;
}

/* Removes the text that is nearest to `wanted` from the array, and returns it. */
static const char *take_nearest(const char **texts, size_t *count, const char *wanted)
{
    size_t best = 0, best_distance = SIZE_MAX;
    for (size_t i = 0; i < *count; i++) {
        size_t apart = profi_word_distance(wanted, texts[i]);
        best = apart < best_distance ? i : best;
        best_distance = PROFI_MIN(apart, best_distance);
    }
    const char *nearest = texts[best];
    texts[best] = texts[--*count];
    return nearest;
}

static void suggest(const base_metric *base, const char *suffix, char *text, size_t size)
{
    const char *nearest = usual_suffix(base);
    for (size_t i = 0; *suffix && i < base->suffix_count; i++)
        if (profi_word_distance(suffix, base->suffixes[i]) < profi_word_distance(suffix, nearest))
            nearest = base->suffixes[i];
    size_t used = strlen(text);
    snprintf(text + used, size - used, "%s%s%s", used ? ", " : "", base->name, nearest);
}

prof_status profi_catalog_fail_unknown(profi_catalog *catalog, const char *chip, const char *name)
{
    char base_name[NAME_BYTES], nearest[PROFI_MESSAGE_BYTES / 2] = "";
    copy_base_name(name, base_name);
    profi_vector names = {0};
    list_bases(catalog, &names);
    for (const profi_preset *preset = profi_presets; preset->name; preset++)
        profi_vector_push_pointer(&names, (void *)preset->name);
    for (int i = 0; i < SUGGESTIONS && names.count; i++) {
        const char *candidate = take_nearest(names.items, &names.count, base_name);
        base_metric base;
        if (!find_base(catalog, candidate, &base)) {
            if (!i)
                snprintf(nearest, sizeof nearest, "the preset %s", candidate);
            break;
        }
        suggest(&base, name + strlen(base_name), nearest, sizeof nearest);
        if (!strcmp(candidate, base_name))
            break;
    }
    profi_vector_free(&names);
    return PROFI_FAIL(PROF_ERR_INVALID,
                      "%s has no metric \"%s\"; the nearest: %s. `gpuprof metrics` lists them",
                      profi_label_of(chip).text, profi_label_of(name).text, nearest);
}

prof_status profi_metrics_list(const char *chip, const char *pattern, bool suffixes,
                               void (*visit)(const profi_metric *))
{
    profi_catalog *catalog = NULL;
    profi_vector names = {0};
    prof_status status = profi_catalog_open(chip, false, &catalog);
    if (status == PROF_OK)
        status = list_bases(catalog, &names);
    size_t matches = 0;
    suffixes |= strchr(pattern, '.') != NULL;
    for (size_t i = 0; status == PROF_OK && i < names.count; i++) {
        base_metric base;
        if (!find_base(catalog, profi_vector_pointer(&names, i), &base))
            continue;
        for (size_t at = 0; at < (suffixes ? base.suffix_count : 1); at++) {
            profi_metric metric =
                describe(&base, suffixes ? base.suffixes[at] : usual_suffix(&base));
            if (profi_list_matches_within(pattern, metric.name)) {
                visit(&metric);
                matches++;
            }
        }
    }
    if (status == PROF_OK && !matches)
        status = profi_catalog_fail_unknown(catalog, chip, pattern);
    profi_vector_free(&names);
    profi_catalog_close(catalog);
    return status;
}
