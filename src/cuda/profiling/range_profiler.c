#include "cuda/profiling/profiling_api.h"

#include "cuda/process.h"
#include "cuda/tracing.h"

#include <stdlib.h>

struct profi_range_profiler {
    CUpti_RangeProfiler_Object *object;
    profi_context context;
    const profi_metric_set *set;
    size_t image_bytes;
    bool replays;
    size_t next_pass;   /* CUPTI goes round the passes in order, whichever one is asked for */
    profi_vector spare; /* the image of the passes that are skipped */
};

/* For the calls that take nothing but the object. */
#define ON_OBJECT(verb, profiler)                                                                  \
    PROFI_CALL(cuptiRangeProfiler##verb,                                                           \
               &PROFI_PARAMS(CUpti_RangeProfiler_##verb##_Params,                                  \
                             .pRangeProfilerObject = (profiler)->object))

static prof_status size_image(profi_range_profiler *profiler)
{
    const char **names = profi_metric_names(profiler->set);
    CUpti_RangeProfiler_GetCounterDataSize_Params size = PROFI_PARAMS(
        CUpti_RangeProfiler_GetCounterDataSize_Params, .pRangeProfilerObject = profiler->object,
        .pMetricNames = names, .numMetrics = profiler->set->metrics.count, .maxNumOfRanges = 1,
        .maxNumRangeTreeNodes = 1);
    prof_status status =
        names ? PROFI_CALL(cuptiRangeProfilerGetCounterDataSize, &size) : PROFI_FAIL_NO_MEMORY();
    profiler->image_bytes = size.counterDataSize;
    free(names);
    return status;
}

prof_status profi_ranges_open(profi_context context, const profi_metric_set *set, bool replays,
                              profi_range_profiler **result)
{
    profi_range_profiler *profiler = malloc(sizeof *profiler);
    CUpti_RangeProfiler_Enable_Params enable =
        PROFI_PARAMS(CUpti_RangeProfiler_Enable_Params, .ctx = context.handle);
    prof_status status =
        profiler ? PROFI_CALL(cuptiRangeProfilerEnable, &enable) : PROFI_FAIL_NO_MEMORY();
    if (status != PROF_OK) {
        free(profiler);
        return status;
    }
    profi_cuda_note_use(PROFI_USE_COUNTERS);
    *profiler = (profi_range_profiler){
        .object = enable.pRangeProfilerObject, .context = context, .set = set, .replays = replays};
    if ((status = size_image(profiler)) == PROF_OK)
        *result = profiler;
    else
        profi_ranges_close(profiler);
    return status;
}

static prof_status clear_image(profi_range_profiler *profiler, profi_vector *image)
{
    if (!profi_vector_reserve(image, 1, profiler->image_bytes))
        return PROFI_FAIL_NO_MEMORY();
    image->count = profiler->image_bytes;
    return PROFI_CALL(cuptiRangeProfilerCounterDataImageInitialize,
                      &PROFI_PARAMS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params,
                                    .pRangeProfilerObject = profiler->object,
                                    .counterDataSize = image->count, .pCounterData = image->items));
}

static prof_status start(profi_range_profiler *profiler, const profi_vector *image)
{
    prof_status status = PROFI_CALL(
        cuptiRangeProfilerSetConfig,
        &PROFI_PARAMS(
            CUpti_RangeProfiler_SetConfig_Params, .pRangeProfilerObject = profiler->object,
            .configSize = profiler->set->config.count, .pConfig = profiler->set->config.items,
            .counterDataImageSize = image->count, .pCounterDataImage = image->items,
            .range = profiler->replays ? CUPTI_AutoRange : CUPTI_UserRange,
            .replayMode = profiler->replays ? CUPTI_KernelReplay : CUPTI_UserReplay,
            .maxRangesPerPass = 1, .numNestingLevels = 1, .minNestingLevel = 1,
            .passIndex = profiler->next_pass, .targetNestingLevel = 1));
    if (status != PROF_OK || (status = ON_OBJECT(Start, profiler)) != PROF_OK || profiler->replays)
        return status;
    return PROFI_CALL(cuptiRangeProfilerPushRange,
                      &PROFI_PARAMS(CUpti_RangeProfiler_PushRange_Params,
                                    .pRangeProfilerObject = profiler->object,
                                    .pRangeName = "range"));
}

static prof_status stop(profi_range_profiler *profiler)
{
    prof_status status = profiler->replays ? PROF_OK : ON_OBJECT(PopRange, profiler);
    if (status != PROF_OK || (status = ON_OBJECT(Stop, profiler)) != PROF_OK)
        return status;
    if (!profiler->replays)
        profiler->next_pass = (profiler->next_pass + 1) % profiler->set->passes;
    return ON_OBJECT(DecodeData, profiler);
}

/* Runs empty passes until `pass` is the next, so that several gatherings can take turns. */
static prof_status skip_to(profi_range_profiler *profiler, size_t pass)
{
    prof_status status = PROF_OK;
    while (status == PROF_OK && profiler->next_pass != pass)
        if ((status = clear_image(profiler, &profiler->spare)) == PROF_OK &&
            (status = start(profiler, &profiler->spare)) == PROF_OK)
            status = stop(profiler);
    return status;
}

void profi_ranges_close(profi_range_profiler *profiler)
{
    if (!profiler)
        return;
    if (profi_context_is_alive(profiler->context)) {
        /* CUPTI crashes when it is used again after being left between two passes. */
        if (!profi_process_is_capturing())
            skip_to(profiler, 0);
        profi_profiling.cuptiRangeProfilerDisable(&PROFI_PARAMS(
            CUpti_RangeProfiler_Disable_Params, .pRangeProfilerObject = profiler->object));
    }
    profi_vector_free(&profiler->spare);
    free(profiler);
}

prof_status profi_ranges_begin_pass(profi_range_profiler *profiler, profi_gathering *gathering)
{
    profi_tracing_spare_kernels(true);
    prof_status status = skip_to(profiler, gathering->pass);
    if (status == PROF_OK && !gathering->pass)
        status = clear_image(profiler, &gathering->image);
    if (status == PROF_OK)
        status = start(profiler, &gathering->image);
    if (status != PROF_OK)
        profi_tracing_spare_kernels(false);
    return status;
}

static prof_status evaluate(const profi_metric_set *set, profi_vector *image, double *values)
{
    CUpti_RangeProfiler_GetCounterDataInfo_Params info =
        PROFI_PARAMS(CUpti_RangeProfiler_GetCounterDataInfo_Params,
                     .pCounterDataImage = image->items, .counterDataImageSize = image->count);
    prof_status status = PROFI_CALL(cuptiRangeProfilerGetCounterDataInfo, &info);
    if (status != PROF_OK)
        return status;
    return info.numTotalRanges ? profi_metric_set_evaluate(set, image, 0, values)
                               : PROFI_FAIL(PROF_ERR_NOT_FOUND, "the hardware measured nothing");
}

prof_status profi_ranges_end_pass(profi_range_profiler *profiler, profi_gathering *gathering,
                                  double *values)
{
    prof_status status =
        profi_context_is_alive(profiler->context)
            ? stop(profiler)
            : PROFI_FAIL(PROF_ERR_NOT_FOUND, "the context was destroyed during the measurement");
    profi_tracing_spare_kernels(false);
    gathering->pass = status == PROF_OK ? profiler->next_pass : 0;
    if (status != PROF_OK)
        return status;
    return gathering->pass ? PROF_PENDING : evaluate(profiler->set, &gathering->image, values);
}
