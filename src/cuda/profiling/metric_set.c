#include "cuda/profiling/profiling_api.h"

#include "core/text.h"

#include <stdlib.h>
#include <string.h>

#define MOST_METRICS 512

static bool has_metric(const profi_metric_set *set, const char *name)
{
    for (size_t i = 0; i < set->metrics.count; i++)
        if (!strcmp(profi_metric_at(set, i)->name, name))
            return true;
    return false;
}

static prof_status add_metrics(profi_metric_set *set, const char *chip, const char *list,
                               bool must_exist)
{
    profi_metric metric;
    for (char word[sizeof metric.name]; profi_list_next_word(&list, word, sizeof word);) {
        const profi_preset *preset = profi_presets;
        while (preset->name && strcmp(preset->name, word) != 0)
            preset++;
        prof_status status = PROF_OK;
        if (preset->name) {
            status = add_metrics(set, chip, preset->metrics, false);
        } else if (!profi_catalog_find(set->host, word, &metric)) {
            status = must_exist ? profi_catalog_fail_unknown(set->host, chip, word) : PROF_OK;
        } else if (set->metrics.count == MOST_METRICS) {
            status = PROFI_FAIL(PROF_ERR_LIMIT, "a set may have at most %d metrics", MOST_METRICS);
        } else if (!has_metric(set, word)) {
            profi_metric *added = profi_vector_push(&set->metrics, sizeof metric);
            if (!added)
                return PROFI_FAIL_NO_MEMORY();
            *added = metric;
        }
        if (status != PROF_OK)
            return status;
    }
    return PROF_OK;
}

/* This opens a catalog of its own, since metrics cannot be taken out of one. */
static prof_status configure(profi_metric_set *set, const char *chip, bool sampled)
{
    profi_catalog *scratch = NULL;
    const char **names = profi_metric_names(set);
    prof_status status =
        names ? profi_catalog_open(chip, sampled, &scratch) : PROFI_FAIL_NO_MEMORY();
    CUpti_Profiler_Host_GetConfigImageSize_Params size =
        PROFI_PARAMS(CUpti_Profiler_Host_GetConfigImageSize_Params, .pHostObject = scratch);
    if (status == PROF_OK &&
        profi_profiling.cuptiProfilerHostConfigAddMetrics(&PROFI_PARAMS(
            CUpti_Profiler_Host_ConfigAddMetrics_Params, .pHostObject = scratch,
            .ppMetricNames = names, .numMetrics = set->metrics.count)) != CUPTI_SUCCESS)
        status =
            PROFI_FAIL(PROF_ERR_INVALID,
                       "%s cannot collect these metrics together; ask for fewer at a time", chip);
    if (status == PROF_OK &&
        (status = PROFI_CALL(cuptiProfilerHostGetConfigImageSize, &size)) == PROF_OK &&
        !profi_vector_reserve(&set->config, 1, set->config.count = size.configImageSize))
        status = PROFI_FAIL_NO_MEMORY();
    CUpti_Profiler_Host_GetNumOfPasses_Params passes =
        PROFI_PARAMS(CUpti_Profiler_Host_GetNumOfPasses_Params,
                     .configImageSize = set->config.count, .pConfigImage = set->config.items);
    if (status == PROF_OK)
        status = PROFI_CALL(
            cuptiProfilerHostGetConfigImage,
            &PROFI_PARAMS(CUpti_Profiler_Host_GetConfigImage_Params, .pHostObject = scratch,
                          .configImageSize = set->config.count, .pConfigImage = set->config.items));
    if (status == PROF_OK)
        status = PROFI_CALL(cuptiProfilerHostGetNumOfPasses, &passes);
    set->passes = passes.numOfPasses;
    profi_catalog_close(scratch);
    free(names);
    return status;
}

prof_status profi_metric_set_create(const char *chip, const char *wanted, bool sampled,
                                    profi_metric_set *set)
{
    *set = (profi_metric_set){0};
    prof_status status = profi_catalog_open(chip, sampled, &set->host);
    if (status != PROF_OK || (status = add_metrics(set, chip, wanted, true)) != PROF_OK)
        return status;
    if (!set->metrics.count)
        return PROFI_FAIL(PROF_ERR_INVALID, "no metric was named; try the preset \"default\"");
    status = configure(set, chip, sampled);
    while (sampled && (status == PROF_ERR_INVALID || set->passes > 1) && set->metrics.count > 1) {
        set->metrics.count--;
        status = configure(set, chip, sampled);
    }
    return status;
}

void profi_metric_set_free(profi_metric_set *set)
{
    profi_catalog_close(set->host);
    profi_vector_free(&set->metrics);
    profi_vector_free(&set->config);
    *set = (profi_metric_set){0};
}

prof_status profi_metric_set_evaluate(const profi_metric_set *set, const profi_vector *image,
                                      size_t index, double *values)
{
    const char **names = profi_metric_names(set);
    prof_status status =
        !names
            ? PROFI_FAIL_NO_MEMORY()
            : PROFI_CALL(cuptiProfilerHostEvaluateToGpuValues,
                         &PROFI_PARAMS(CUpti_Profiler_Host_EvaluateToGpuValues_Params,
                                       .pHostObject = set->host, .pCounterDataImage = image->items,
                                       .counterDataImageSize = image->count, .rangeIndex = index,
                                       .ppMetricNames = names, .numMetrics = set->metrics.count,
                                       .pMetricValues = values));
    free(names);
    return status;
}
