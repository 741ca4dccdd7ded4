#include "cuda/device.h"

#include "cuda/process.h"
#include "cuda/toolkit/driver.h"

#include <pthread.h>
#include <string.h>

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
    /* Occupancy needs them all, and is left out without this one. */
    if (!knows_limits)
        identity->properties[PROFI_THREADS_PER_SM] = 0;
}

/* They are read once, since a report at exit comes after the driver has gone. */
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
    /* If that cannot be told, it is not safe to touch the stream either. */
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
