#include "cuda/profiling/profiling_api.h"

#include "cuda/process.h"

#include <stdlib.h>

#define HARDWARE_BUFFER_BYTES (32 * PROFI_MIB)
#define SAMPLES_PER_IMAGE 64

struct profi_pm_sampler {
    CUpti_PmSampling_Object *object;
    const profi_metric_set *set;
    profi_vector image;
    bool started, has_sampled;
    double values[];
};

#define ON_OBJECT(verb, sampler)                                                                   \
    PROFI_CALL(cuptiPmSampling##verb, &PROFI_PARAMS(CUpti_PmSampling_##verb##_Params,              \
                                                    .pPmSamplingObject = (sampler)->object))

static prof_status clear_image(profi_pm_sampler *sampler)
{
    return PROFI_CALL(cuptiPmSamplingCounterDataImageInitialize,
                      &PROFI_PARAMS(CUpti_PmSampling_CounterDataImage_Initialize_Params,
                                    .pPmSamplingObject = sampler->object,
                                    .counterDataSize = sampler->image.count,
                                    .pCounterData = sampler->image.items));
}

static prof_status make_image(profi_pm_sampler *sampler)
{
    const char **names = profi_metric_names(sampler->set);
    CUpti_PmSampling_GetCounterDataSize_Params size =
        PROFI_PARAMS(CUpti_PmSampling_GetCounterDataSize_Params,
                     .pPmSamplingObject = sampler->object, .pMetricNames = names,
                     .numMetrics = sampler->set->metrics.count, .maxSamples = SAMPLES_PER_IMAGE);
    prof_status status =
        names ? PROFI_CALL(cuptiPmSamplingGetCounterDataSize, &size) : PROFI_FAIL_NO_MEMORY();
    free(names);
    if (status == PROF_OK &&
        !profi_vector_reserve(&sampler->image, 1, sampler->image.count = size.counterDataSize))
        return PROFI_FAIL_NO_MEMORY();
    return status == PROF_OK ? clear_image(sampler) : status;
}

static prof_status configure(profi_pm_sampler *sampler, uint32_t device, uint64_t period_ns)
{
    /* Turing and GA100 count the interval in cycles, of which there is about one a nanosecond. */
    profi_device_identity identity = profi_device_identify(device);
    const uint64_t *is = identity.properties;
    bool counts_cycles = 10 * is[PROFI_CAPABILITY_MAJOR] + is[PROFI_CAPABILITY_MINOR] <= 80;
    return PROFI_CALL(
        cuptiPmSamplingSetConfig,
        &PROFI_PARAMS(
            CUpti_PmSampling_SetConfig_Params, .pPmSamplingObject = sampler->object,
            .configSize = sampler->set->config.count, .pConfig = sampler->set->config.items,
            .hardwareBufferSize = HARDWARE_BUFFER_BYTES, .samplingInterval = period_ns,
            .triggerMode = counts_cycles ? CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL
                                         : CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL));
}

prof_status profi_pm_open(uint32_t device, const profi_metric_set *set, uint64_t period_ns,
                          profi_pm_sampler **result)
{
    profi_pm_sampler *sampler =
        calloc(1, sizeof *sampler + set->metrics.count * sizeof *sampler->values);
    CUpti_PmSampling_Enable_Params enable =
        PROFI_PARAMS(CUpti_PmSampling_Enable_Params, .deviceIndex = device);
    prof_status status =
        sampler ? PROFI_CALL(cuptiPmSamplingEnable, &enable) : PROFI_FAIL_NO_MEMORY();
    if (status != PROF_OK) {
        free(sampler);
        return status;
    }
    sampler->object = enable.pPmSamplingObject;
    sampler->set = set;
    if ((status = configure(sampler, device, period_ns)) == PROF_OK &&
        (status = make_image(sampler)) == PROF_OK)
        status = ON_OBJECT(Start, sampler);
    profi_cuda_note_use(PROFI_USE_COUNTERS);
    sampler->started = status == PROF_OK;
    if (sampler->started)
        *result = sampler;
    else
        profi_pm_close(sampler);
    return status;
}

void profi_pm_close(profi_pm_sampler *sampler)
{
    if (!sampler)
        return;
    if (sampler->started)
        ON_OBJECT(Stop, sampler);
    profi_profiling.cuptiPmSamplingDisable(
        &PROFI_PARAMS(CUpti_PmSampling_Disable_Params, .pPmSamplingObject = sampler->object));
    profi_vector_free(&sampler->image);
    free(sampler);
}

static prof_status read_image(profi_pm_sampler *sampler,
                              void (*visit)(void *, uint64_t, const double *), void *context)
{
    const profi_vector *image = &sampler->image;
    if (!sampler->has_sampled)
        profi_cupti_find_clock();
    uint64_t to_wall_ns = profi_cupti_to_wall_ns();
    CUpti_PmSampling_GetCounterDataInfo_Params info =
        PROFI_PARAMS(CUpti_PmSampling_GetCounterDataInfo_Params, .pCounterDataImage = image->items,
                     .counterDataImageSize = image->count);
    prof_status status = PROFI_CALL(cuptiPmSamplingGetCounterDataInfo, &info);
    /* If this GPU lacks the hardware for one metric, CUPTI counts no sample as completed, though
     * the populated ones are right. */
    for (size_t i = 0; status == PROF_OK && i < info.numPopulatedSamples; i++) {
        CUpti_PmSampling_CounterData_GetSampleInfo_Params times =
            PROFI_PARAMS(CUpti_PmSampling_CounterData_GetSampleInfo_Params,
                         .pPmSamplingObject = sampler->object, .pCounterDataImage = image->items,
                         .counterDataImageSize = image->count, .sampleIndex = i);
        if ((status = PROFI_CALL(cuptiPmSamplingCounterDataGetSampleInfo, &times)) == PROF_OK)
            status = profi_metric_set_evaluate(sampler->set, image, i, sampler->values);
        /* The very first sample has no trigger before it, so what it covers is undefined. */
        if (status == PROF_OK && sampler->has_sampled)
            visit(context, times.endTimestamp + to_wall_ns, sampler->values);
        sampler->has_sampled = true;
    }
    return status == PROF_OK ? clear_image(sampler) : status;
}

prof_status profi_pm_drain(profi_pm_sampler *sampler,
                           void (*visit)(void *, uint64_t, const double *), void *context,
                           bool *overflowed)
{
    CUpti_PmSampling_DecodeData_Params decoded;
    prof_status status;
    do {
        decoded =
            PROFI_PARAMS(CUpti_PmSampling_DecodeData_Params, .pPmSamplingObject = sampler->object,
                         .pCounterDataImage = sampler->image.items,
                         .counterDataImageSize = sampler->image.count);
        if ((status = PROFI_CALL(cuptiPmSamplingDecodeData, &decoded)) == PROF_OK)
            status = read_image(sampler, visit, context);
        *overflowed |= decoded.overflow != 0;
    } while (status == PROF_OK &&
             decoded.decodeStopReason == CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL);
    return status;
}
