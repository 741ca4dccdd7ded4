/* The Range Profiler and PM sampling, from recorded images. The real libcupti does all that needs
 * no GPU: it lists the metrics, builds the configurations and evaluates the images. */
#include "fake_profiling.h"

#include "machine.h"
#include "real_cupti.h"

#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define RANGE_IMAGE RECORDINGS_DIR "/range.image"
#define PM_IMAGE RECORDINGS_DIR "/pm.image"
#define EMPTY_RANGE 1
#define PM_SPACING_NS 1000

typedef enum {
    FREE,
    ENABLED,
    CONFIGURED,
    STARTED,
    IN_RANGE
} hardware_state;

static _Atomic hardware_state state;
static atomic_bool unsupported, initialised, range_is_empty;
static _Atomic uint64_t passes;
static CUpti_RangeProfiler_SetConfig_Params config;
static size_t next_pass; /* an H100 goes round in order, whichever pass is asked for */
static uint64_t kernels_at_start, sampling_since_ns;
static bool has_samples;

__attribute__((constructor)) static void load(void)
{
    fake_callbacks_may_query = true;
}

void fake_profiling_support(bool supported)
{
    unsupported = !supported;
}

bool fake_profiling_holds_hardware(void)
{
    return state != FREE;
}

uint64_t fake_profiling_passes(void)
{
    return passes;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these take types */
#define CALL_REAL(function, params, result)                                                        \
    __typeof__(function) *real;                                                                    \
    fake_find_real(#function, &real);                                                              \
    CUptiResult result = real(params)

#define FORWARD(function, type)                                                                    \
    CUptiResult function(type *params)                                                             \
    {                                                                                              \
        CALL_REAL(function, params, result);                                                       \
        return result;                                                                             \
    }

/* Defines a function that does nothing but take the hardware from one state to another. */
#define STEP(function, type, from, to)                                                             \
    CUptiResult function(type *params)                                                             \
    {                                                                                              \
        (void)params;                                                                              \
        return step(#function, from, to);                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define FORWARD_HOST(verb) FORWARD(cuptiProfilerHost##verb, CUpti_Profiler_Host_##verb##_Params)

FORWARD_HOST(Initialize)
FORWARD_HOST(Deinitialize)
FORWARD_HOST(GetSupportedChips)
FORWARD_HOST(GetBaseMetrics)
FORWARD_HOST(GetSubMetrics)
FORWARD_HOST(GetMetricProperties)
FORWARD_HOST(ConfigAddMetrics)
FORWARD_HOST(GetConfigImageSize)
FORWARD_HOST(GetConfigImage)
FORWARD_HOST(GetNumOfPasses)
FORWARD(cuptiRangeProfilerGetCounterDataInfo, CUpti_RangeProfiler_GetCounterDataInfo_Params)

CUptiResult
cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params *params)
{
    CUpti_Profiler_Host_EvaluateToGpuValues_Params chosen = *params;
    chosen.rangeIndex += range_is_empty ? EMPTY_RANGE : 0;
    CALL_REAL(cuptiProfilerHostEvaluateToGpuValues, &chosen, result);
    return result;
}

/* Gives the file's size, and copies it if there is an image. */
static size_t read_recording(const char *path, uint8_t *image, size_t room)
{
    FILE *file = fopen(path, "rb");
    fake_require(file && !fseek(file, 0, SEEK_END), "the recordings must be readable");
    size_t size = (size_t)ftell(file);
    rewind(file);
    fake_require(!image || (room == size && fread(image, 1, size, file) == size),
                 "an image has the size that CUPTI asked for");
    fclose(file);
    return size;
}

static CUptiResult step(const char *function, hardware_state from, hardware_state to)
{
    fake_require(state == from, "the profiler's calls keep their order");
    CUptiResult result = (CUptiResult)fake_enter(function);
    if (result == CUPTI_SUCCESS)
        state = to;
    return result;
}

static CUptiResult take_hardware(const char *function)
{
    fake_require(initialised, "cuptiProfilerInitialize comes first");
    CUptiResult result = (CUptiResult)fake_enter(function);
    hardware_state expected = FREE;
    if (result == CUPTI_SUCCESS && !atomic_compare_exchange_strong(&state, &expected, ENABLED))
        return CUPTI_ERROR_HARDWARE_BUSY;
    return result;
}

static CUptiResult release_hardware(const char *function)
{
    fake_require(atomic_exchange(&state, FREE) != FREE, "only what is enabled is disabled");
    return (CUptiResult)fake_enter(function);
}

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params *params)
{
    (void)params;
    initialised = true;
    return (CUptiResult)fake_enter(__func__);
}

CUptiResult cuptiProfilerDeviceSupported(CUpti_Profiler_DeviceSupported_Params *params)
{
    params->isSupported = unsupported ? CUPTI_PROFILER_CONFIGURATION_UNSUPPORTED
                                      : CUPTI_PROFILER_CONFIGURATION_SUPPORTED;
    return (CUptiResult)fake_enter(__func__);
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params *params)
{
    params->pChipName = "GH100";
    return (CUptiResult)fake_enter(__func__);
}

CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params *params)
{
    fake_require(params->ctx, "a range profiler belongs to a context");
    fake_require(!next_pass, "the last profiler was not left between two passes");
    params->pRangeProfilerObject = (void *)&config;
    return take_hardware(__func__);
}

CUptiResult cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params *params)
{
    (void)params;
    return release_hardware(__func__);
}

CUptiResult
cuptiRangeProfilerGetCounterDataSize(CUpti_RangeProfiler_GetCounterDataSize_Params *params)
{
    params->counterDataSize = read_recording(RANGE_IMAGE, NULL, 0);
    return (CUptiResult)fake_enter(__func__);
}

CUptiResult cuptiRangeProfilerCounterDataImageInitialize(
    CUpti_RangeProfiler_CounterDataImage_Initialize_Params *params)
{
    memset(params->pCounterData, 0, params->counterDataSize);
    return (CUptiResult)fake_enter(__func__);
}

CUptiResult cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params *params)
{
    fake_require(params->passIndex == next_pass, "passes are taken in order");
    config = *params;
    return step(__func__, state == ENABLED ? ENABLED : CONFIGURED, CONFIGURED);
}

CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params *params)
{
    (void)params;
    passes++;
    kernels_at_start = fake_kernels_launched;
    return step(__func__, CONFIGURED, STARTED);
}

STEP(cuptiRangeProfilerPushRange, CUpti_RangeProfiler_PushRange_Params, STARTED, IN_RANGE)
STEP(cuptiRangeProfilerPopRange, CUpti_RangeProfiler_PopRange_Params, IN_RANGE, STARTED)

CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params *params)
{
    CUpti_Profiler_Host_GetNumOfPasses_Params needed = {
        CUpti_Profiler_Host_GetNumOfPasses_Params_STRUCT_SIZE, .configImageSize = config.configSize,
        .pConfigImage = (uint8_t *)config.pConfig};
    cuptiProfilerHostGetNumOfPasses(&needed);
    params->isAllPassSubmitted =
        config.replayMode == CUPTI_KernelReplay || ++config.passIndex >= needed.numOfPasses;
    params->passIndex = next_pass = params->isAllPassSubmitted ? 0 : config.passIndex;
    range_is_empty = fake_kernels_launched == kernels_at_start;
    return step(__func__, STARTED, CONFIGURED);
}

CUptiResult cuptiRangeProfilerDecodeData(CUpti_RangeProfiler_DecodeData_Params *params)
{
    params->numOfRangeDropped = 0;
    read_recording(RANGE_IMAGE, config.pCounterDataImage, config.counterDataImageSize);
    return step(__func__, CONFIGURED, CONFIGURED);
}

/* One sampler holds the hardware of all the devices, so only the first device's can be enabled. */
CUptiResult cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params *params)
{
    params->pPmSamplingObject = (void *)&has_samples;
    return take_hardware(__func__);
}

CUptiResult cuptiPmSamplingDisable(CUpti_PmSampling_Disable_Params *params)
{
    (void)params;
    return release_hardware(__func__);
}

CUptiResult cuptiPmSamplingGetCounterDataSize(CUpti_PmSampling_GetCounterDataSize_Params *params)
{
    params->counterDataSize = read_recording(PM_IMAGE, NULL, 0);
    return (CUptiResult)fake_enter(__func__);
}

CUptiResult cuptiPmSamplingCounterDataImageInitialize(
    CUpti_PmSampling_CounterDataImage_Initialize_Params *params)
{
    memset(params->pCounterData, 0, params->counterDataSize);
    return (CUptiResult)fake_enter(__func__);
}

STEP(cuptiPmSamplingSetConfig, CUpti_PmSampling_SetConfig_Params, ENABLED, CONFIGURED)
STEP(cuptiPmSamplingStop, CUpti_PmSampling_Stop_Params, STARTED, CONFIGURED)

CUptiResult cuptiPmSamplingStart(CUpti_PmSampling_Start_Params *params)
{
    (void)params;
    sampling_since_ns = fake_now_ns();
    has_samples = true;
    range_is_empty = false;
    return step(__func__, CONFIGURED, STARTED);
}

CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params *params)
{
    if (has_samples)
        read_recording(PM_IMAGE, params->pCounterDataImage, params->counterDataImageSize);
    params->decodeStopReason = CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS;
    return step(__func__, STARTED, STARTED);
}

CUptiResult cuptiPmSamplingGetCounterDataInfo(CUpti_PmSampling_GetCounterDataInfo_Params *params)
{
    params->numPopulatedSamples = 0;
    if (!has_samples)
        return CUPTI_SUCCESS;
    has_samples = false;
    CALL_REAL(cuptiPmSamplingGetCounterDataInfo, params, result);
    return result;
}

CUptiResult
cuptiPmSamplingCounterDataGetSampleInfo(CUpti_PmSampling_CounterData_GetSampleInfo_Params *params)
{
    params->endTimestamp = sampling_since_ns + params->sampleIndex * PM_SPACING_NS;
    params->startTimestamp = params->endTimestamp - PM_SPACING_NS;
    return (CUptiResult)fake_enter(__func__);
}
