/* CUPTI's profiling functions, which came with 12.6. */
#pragma once

#include "cuda/metrics.h"
#include "cuda/toolkit/toolkit.h"

#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

/* clang-format off */
#define PROFI_PROFILING_FUNCTIONS(X) \
    X(cuptiProfilerHostInitialize) \
    X(cuptiProfilerHostDeinitialize) \
    X(cuptiProfilerHostGetSupportedChips) \
    X(cuptiProfilerHostGetBaseMetrics) \
    X(cuptiProfilerHostGetSubMetrics) \
    X(cuptiProfilerHostGetMetricProperties) \
    X(cuptiProfilerHostConfigAddMetrics) \
    X(cuptiProfilerHostGetConfigImageSize) \
    X(cuptiProfilerHostGetConfigImage) \
    X(cuptiProfilerHostGetNumOfPasses) \
    X(cuptiProfilerHostEvaluateToGpuValues) \
    X(cuptiProfilerInitialize) \
    X(cuptiDeviceGetChipName) \
    X(cuptiProfilerDeviceSupported) \
    X(cuptiRangeProfilerEnable) \
    X(cuptiRangeProfilerDisable) \
    X(cuptiRangeProfilerGetCounterDataSize) \
    X(cuptiRangeProfilerCounterDataImageInitialize) \
    X(cuptiRangeProfilerSetConfig) \
    X(cuptiRangeProfilerStart) \
    X(cuptiRangeProfilerStop) \
    X(cuptiRangeProfilerPushRange) \
    X(cuptiRangeProfilerPopRange) \
    X(cuptiRangeProfilerDecodeData) \
    X(cuptiRangeProfilerGetCounterDataInfo) \
    X(cuptiPmSamplingEnable) \
    X(cuptiPmSamplingDisable) \
    X(cuptiPmSamplingSetConfig) \
    X(cuptiPmSamplingGetCounterDataSize) \
    X(cuptiPmSamplingCounterDataImageInitialize) \
    X(cuptiPmSamplingStart) \
    X(cuptiPmSamplingStop) \
    X(cuptiPmSamplingDecodeData) \
    X(cuptiPmSamplingGetCounterDataInfo) \
    X(cuptiPmSamplingCounterDataGetSampleInfo)
/* clang-format on */

typedef struct {
#define PROFI_PROFILING_FIELD(function) __typeof__(function) *(function);
    PROFI_PROFILING_FUNCTIONS(PROFI_PROFILING_FIELD)
#undef PROFI_PROFILING_FIELD
} profi_profiling_api;

extern PROFI_HIDDEN profi_profiling_api profi_profiling;

/* Each of those functions takes one structure that starts with its size. */
#define PROFI_PARAMS(type, ...) ((type){.structSize = type##_STRUCT_SIZE, __VA_ARGS__})
#define PROFI_CALL(function, params)                                                               \
    profi_profiling_status(#function, profi_profiling.function(params))

/* Turns a failure into an error with its remedy. */
prof_status profi_profiling_status(const char *function, CUptiResult result);

/* Returns the names of a set's metrics as an array that the caller frees, or NULL without memory.
 */
const char **profi_metric_names(const profi_metric_set *set);

/* ---- The catalog: the metrics that CUPTI knows for one chip ---- */

typedef CUpti_Profiler_Host_Object profi_catalog;

prof_status profi_catalog_open(const char *chip, bool sampled, profi_catalog **catalog);
void profi_catalog_close(profi_catalog *catalog);

/* Returns false if the chip has no metric of exactly this full name. */
bool profi_catalog_find(profi_catalog *catalog, const char *name, profi_metric *metric);

/* Returns an error whose message suggests the known names that are nearest to `name`. */
prof_status profi_catalog_fail_unknown(profi_catalog *catalog, const char *chip, const char *name);
