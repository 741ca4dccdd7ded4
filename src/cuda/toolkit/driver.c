#include "cuda/toolkit/toolkit.h"

#include "cuda/device.h"
#include "cuda/process.h"

#include <pthread.h>
#include <string.h>

/* ---- Loading ---- */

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

/* ---- Devices and contexts ---- */

static profi_device_identity devices[PROFI_MAX_DEVICES];
static _Atomic uint32_t known_devices;

static void format_uuid(const CUuuid *uuid, char *text)
{
    text = stpcpy(text, "GPU");
    for (size_t i = 0; i < sizeof uuid->bytes; i++) {
        bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        text += snprintf(text, sizeof "-00", "%s%02x", starts_group ? "-" : "",
                         (unsigned char)uuid->bytes[i]);
    }
}

static void describe(CUdevice device, profi_device_identity *identity)
{
    static const CUdevice_attribute attributes[] = {
        [PROFI_CAPABILITY_MAJOR] = CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
        [PROFI_CAPABILITY_MINOR] = CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        [PROFI_MULTIPROCESSORS] = CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
        [PROFI_THREADS_PER_SM] = CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR,
        [PROFI_BLOCKS_PER_SM] = CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR,
        [PROFI_REGISTERS_PER_SM] = CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR,
        [PROFI_SHARED_BYTES_PER_SM] = CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
        [PROFI_RESERVED_SHARED_BYTES] = CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK,
        [PROFI_L2_BYTES] = CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE,
        [PROFI_MEMORY_KHZ] = CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE,
        [PROFI_MEMORY_BUS_BITS] = CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH,
    };
    CUuuid uuid;
    profi_driver.device_name(identity->name, sizeof identity->name - 1, device);
    if (profi_driver.device_uuid(&uuid, device) == CUDA_SUCCESS)
        format_uuid(&uuid, identity->uuid);
    bool knows_limits = true;
    for (size_t i = 0; i < PROFI_DEVICE_PROPERTIES; i++) {
        int value = 0;
        if (profi_driver.device_attribute(&value, attributes[i], device) == CUDA_SUCCESS)
            identity->properties[i] = (uint64_t)value;
        else
            knows_limits &= i > PROFI_RESERVED_SHARED_BYTES;
    }
    /* Occupancy needs every limit. Clearing this one makes the analysis leave occupancy out. */
    if (!knows_limits)
        identity->properties[PROFI_THREADS_PER_SM] = 0;
}

/* The devices are described once and remembered, since a report at exit comes after the driver has
 * shut down. */
uint32_t profi_device_count(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int count;
    if (atomic_load(&known_devices) || profi_cuda_forbidden() ||
        profi_driver.device_count(&count) != CUDA_SUCCESS)
        return atomic_load(&known_devices);
    count = PROFI_MIN(count, PROFI_MAX_DEVICES);
    pthread_mutex_lock(&lock);
    for (int i = 0; i < count && !atomic_load(&known_devices); i++)
        describe(i, &devices[i]);
    atomic_store(&known_devices, (uint32_t)count);
    pthread_mutex_unlock(&lock);
    return (uint32_t)count;
}

profi_device_identity profi_device_identify(uint32_t device)
{
    return device < atomic_load(&known_devices) ? devices[device] : (profi_device_identity){0};
}

bool profi_context_current(profi_context *context)
{
    unsigned long long id;
    CUdevice device;
    if (profi_cuda_forbidden() || profi_driver.context_current(&context->handle) ||
        !context->handle || profi_driver.context_id(context->handle, &id) ||
        profi_driver.context_device(&device))
        return false;
    context->id = id;
    context->device = (uint32_t)device;
    return true;
}

/* After a device reset the handle is the same, but all that was in the context is gone. */
bool profi_context_is_alive(profi_context context)
{
    unsigned long long id;
    return !profi_cuda_forbidden() &&
           profi_driver.context_id(context.handle, &id) == CUDA_SUCCESS && id == context.id;
}

bool profi_stream_is_capturing(prof_stream stream)
{
    CUstreamCaptureStatus status;
    CUresult result = profi_driver.stream_is_capturing(stream ? stream : CU_STREAM_LEGACY, &status);
    /* If the driver cannot tell, it is not safe to touch the stream either. */
    return result != CUDA_SUCCESS || status != CU_STREAM_CAPTURE_STATUS_NONE;
}

int profi_driver_initialise(void)
{
    return (int)profi_driver.init(0);
}

int profi_context_synchronize(void)
{
    return (int)profi_driver.context_synchronize();
}

int profi_cache_flush(uint64_t *memory, prof_stream stream)
{
    CUdevice device;
    int cache_bytes;
    CUresult result = profi_driver.context_device(&device);
    if (result || (result = profi_driver.device_attribute(
                       &cache_bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, device)))
        return (int)result;
    CUdeviceptr address = *memory;
    size_t bytes = 4 * PROFI_MAX((size_t)cache_bytes, PROFI_MIB);
    result = address ? CUDA_SUCCESS : profi_driver.memory_allocate(&address, bytes);
    *memory = result == CUDA_SUCCESS ? address : 0;
    return (int)(result ? result : profi_driver.memory_set(address, 0, bytes, stream));
}

void profi_cache_flush_free(uint64_t memory)
{
    if (memory)
        profi_driver.memory_free(memory);
}
