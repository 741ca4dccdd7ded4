#include "cuda/profiling/profiling_api.h"

#include "cuda/process.h"

#include <limits.h>
#include <stdlib.h>

profi_profiling_api profi_profiling;

/* CUPTI opens these by their bare names, and could find another version's, or none. */
static void load_companions(void)
{
    static const char *const companions[] = {"libnvperf_host.so", "libnvperf_target.so"};
    const char *file = profi_cupti.path, *slash = strrchr(file, '/');
    for (size_t i = 0; slash && i < PROFI_COUNT(companions); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%.*s/%s", (int)(slash - file), file, companions[i]);
        dlopen(path, RTLD_NOW | RTLD_NODELETE);
    }
}

prof_status profi_metrics_load(void)
{
#define SYMBOL(function) {#function, offsetof(profi_profiling_api, function)},
    static const profi_symbol symbols[] = {PROFI_PROFILING_FUNCTIONS(SYMBOL)};
    static atomic_bool loaded;
    char reason[PROFI_MESSAGE_BYTES];
    if (atomic_load(&loaded))
        return PROF_OK;
    if (!profi_cupti_load(reason))
        return PROFI_FAIL(PROF_ERR_UNAVAILABLE, "%s", reason);
    profi_profiling_api api;
    if (profi_symbols_resolve(profi_cupti.library, symbols, PROFI_COUNT(symbols), &api))
        return PROFI_FAIL(
            PROF_ERR_UNAVAILABLE,
            "%s is too old for hardware counters; install CUPTI 12.6 Update 2 or later, "
            "and name it in GPUPROF_CUPTI_PATH",
            profi_cupti.description);
    load_companions();
    profi_symbols_publish(&loaded, &profi_profiling, &api, sizeof api);
    return PROF_OK;
}

static prof_status fail_unsupported(const char *what)
{
    return PROFI_FAIL(PROF_ERR_UNSUPPORTED,
                      "%s has no hardware counters that CUPTI can read; they need Turing or later, "
                      "a CUPTI that knows the chip, and no MPS or confidential computing",
                      what);
}

prof_status profi_profiling_status(const char *function, CUptiResult result)
{
    const char *name = "an unknown error";
    switch (result) {
    case CUPTI_SUCCESS:
        return PROF_OK;
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
        return PROFI_FAIL(
            PROF_ERR_PERMISSION,
            "permission to read hardware counters is denied; run with CAP_SYS_ADMIN, or "
            "load the nvidia module with NVreg_RestrictProfilingToAdminUsers=0");
    case CUPTI_ERROR_HARDWARE_BUSY:
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
    case CUPTI_ERROR_OLD_PROFILER_API_INITIALIZED:
        return PROFI_FAIL(PROF_ERR_BUSY,
                          "the counter hardware is in use; stop other tools and PM sampling, "
                          "or pause DCGM with `dcgmi profile --pause`");
    case CUPTI_ERROR_NOT_SUPPORTED:
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_CMP_DEVICE_NOT_SUPPORTED:
    case CUPTI_ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED:
        return fail_unsupported("this GPU");
    default:
        profi_cupti.cuptiGetResultString(result, &name);
        return PROFI_FAIL(PROF_ERR_UNAVAILABLE,
                          "%s failed with %s; check that libnvperf_host.so lies beside %s, and "
                          "that it suits the driver",
                          function, name, profi_cupti.description);
    }
}

prof_status profi_chip_of(uint32_t device, char chip[PROFI_CHIP_BYTES])
{
    CUpti_Profiler_DeviceSupported_Params support =
        PROFI_PARAMS(CUpti_Profiler_DeviceSupported_Params, .cuDevice = (CUdevice)device,
                     .api = CUPTI_PROFILER_RANGE_PROFILING);
    CUpti_Device_GetChipName_Params name =
        PROFI_PARAMS(CUpti_Device_GetChipName_Params, .deviceIndex = device);
    /* The profiler is never deinitialised: doing that twice crashes, and another tool may do it
     * too. */
    prof_status status = PROFI_CALL(cuptiProfilerInitialize,
                                    &PROFI_PARAMS(CUpti_Profiler_Initialize_Params, .pPriv = NULL));
    if (status != PROF_OK ||
        (status = PROFI_CALL(cuptiProfilerDeviceSupported, &support)) != PROF_OK)
        return status;
    if (support.isSupported != CUPTI_PROFILER_CONFIGURATION_SUPPORTED)
        return fail_unsupported(profi_device_count() ? profi_device_identify(device).name
                                                     : "this GPU");
    if ((status = PROFI_CALL(cuptiDeviceGetChipName, &name)) == PROF_OK)
        snprintf(chip, PROFI_CHIP_BYTES, "%s", name.pChipName);
    return status;
}

const char **profi_metric_names(const profi_metric_set *set)
{
    const char **names = calloc(set->metrics.count + 1, sizeof *names);
    for (size_t i = 0; names && i < set->metrics.count; i++)
        names[i] = profi_metric_at(set, i)->name;
    return names;
}
