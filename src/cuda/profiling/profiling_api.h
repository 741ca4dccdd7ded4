/* CUPTI's profiling functions, which came with 12.6. */
#ifndef PROFI_PROFILING_API_H
#define PROFI_PROFILING_API_H

#include "cuda/metrics.h"
#include "cuda/toolkit/cupti_library.h"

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

/* Each takes one structure that starts with its size. */
#define PROFI_PARAMS(type, ...) ((type){.structSize = type##_STRUCT_SIZE, __VA_ARGS__})
#define PROFI_CALL(function, params)                                                               \
    profi_profiling_status(#function, profi_profiling.function(params))

/* Turns a failure into an error with its remedy. */
prof_status profi_profiling_status(const char *function, CUptiResult result);

/* The names of a set's metrics, as CUPTI takes them; for free(). NULL without memory. */
const char **profi_metric_names(const profi_metric_set *set);

#endif
