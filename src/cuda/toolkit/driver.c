#include "cuda/toolkit/driver.h"

#include "cuda/process.h"

#define SYMBOL(name, field)                                                                        \
    {                                                                                              \
        name, offsetof(profi_driver_api, field)                                                    \
    }

profi_driver_api profi_driver;

static atomic_bool loaded;

static bool load(char reason[PROFI_MESSAGE_BYTES])
{
    static const profi_symbol symbols[] = {
        SYMBOL("cuDriverGetVersion", get_version),
        SYMBOL("cuInit", init),
        SYMBOL("cuDeviceGetAttribute", device_attribute),
        SYMBOL("cuCtxGetDevice", context_device),
        SYMBOL("cuCtxSynchronize", context_synchronize),
        SYMBOL("cuMemAlloc_v2", memory_allocate),
        SYMBOL("cuMemFree_v2", memory_free),
        SYMBOL("cuMemsetD8Async", memory_set),
        SYMBOL("cuEventQuery", event_query),
        SYMBOL("cuDeviceGetCount", device_count),
        SYMBOL("cuDeviceGetName", device_name),
        SYMBOL("cuDeviceGetUuid_v2", device_uuid),
        SYMBOL("cuCtxGetCurrent", context_current),
        SYMBOL("cuCtxGetId", context_id),
        SYMBOL("cuCtxPushCurrent_v2", context_push),
        SYMBOL("cuCtxPopCurrent_v2", context_pop),
        SYMBOL("cuStreamGetCtx", stream_context),
        SYMBOL("cuStreamIsCapturing", stream_is_capturing),
        SYMBOL("cuThreadExchangeStreamCaptureMode", exchange_capture_mode),
        SYMBOL("cuEventCreate", event_create),
        SYMBOL("cuEventRecord", event_record),
        SYMBOL("cuEventSynchronize", event_synchronize),
        SYMBOL("cuEventElapsedTime", event_elapsed),
    };
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NODELETE);
    if (!library) {
        snprintf(reason, PROFI_MESSAGE_BYTES, "no NVIDIA driver is installed (%s)", dlerror());
        return false;
    }
    profi_driver_api api;
    const char *missing = profi_symbols_resolve(library, symbols, PROFI_COUNT(symbols), &api);
    if (missing) {
        snprintf(reason, PROFI_MESSAGE_BYTES,
                 "the NVIDIA driver lacks %s; install one for CUDA 12.0 or later", missing);
        return false;
    }
    CUresult result = api.get_version(&api.version);
    if (result != CUDA_SUCCESS) {
        snprintf(reason, PROFI_MESSAGE_BYTES,
                 "libcuda.so.1 is a stub or is broken (CUDA error %d); check the library path",
                 result);
        return false;
    }
    profi_symbols_publish(&loaded, &profi_driver, &api, sizeof api);
    return true;
}

bool profi_driver_load(char reason[PROFI_MESSAGE_BYTES])
{
    const char *forbidden = profi_cuda_forbidden();
    if (forbidden)
        snprintf(reason, PROFI_MESSAGE_BYTES, "%s", forbidden);
    if (forbidden || (!atomic_load(&loaded) && !load(reason)))
        return false;
    snprintf(reason, PROFI_MESSAGE_BYTES, "driver for CUDA %d.%d", profi_driver.version / 1000,
             profi_driver.version % 1000 / 10);
    return true;
}
