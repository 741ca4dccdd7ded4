/* A driver whose GPU finishes at once, unless a stream is held. Each stream keeps its own time, so
 * the time between two events is exactly that of the operations between them. */
#include "machine.h"

#include <cuda.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MAX_STREAMS 4096
#define MAX_EVENTS (1 << 18)
#define NOT_HELD UINT64_MAX

struct CUstream_st {
    CUcontext context;
    uint64_t context_id, time_ns, position;
    _Atomic uint64_t held_after;
    bool capturing;
    uint64_t events_recorded;
};

struct CUctx_st {
    uint64_t id; /* 0 while it does not exist */
    struct CUstream_st default_stream;
};

struct CUevent_st {
    CUcontext context;
    uint64_t context_id, time_ns;
    fake_mark mark;
};

_Atomic(const fake_hooks *) fake_installed_hooks;
_Thread_local int fake_callback_depth;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct CUctx_st contexts[FAKE_DEVICES];
static struct CUstream_st streams[MAX_STREAMS];
static struct CUevent_st events[MAX_EVENTS];
static uint64_t stream_count, event_count, context_count, captures, recorded_on_handle[3];
static _Atomic uint32_t last_correlation;
static atomic_bool initialised, exited;
static _Atomic pid_t user_process;
static struct {
    const char *function;
    int result, after;
} fault;

static _Thread_local CUcontext current, pushed_over;
static _Thread_local CUstreamCaptureMode capture_mode;
static _Thread_local uint64_t id_just_checked;

void fake_breach(const char *rule)
{
    fprintf(stderr, "the library broke a rule: %s\n", rule);
    abort();
}

void fake_fail(const char *function, int result, int after)
{
    pthread_mutex_lock(&lock);
    fault.function = function;
    fault.result = result;
    fault.after = after;
    pthread_mutex_unlock(&lock);
}

int fake_enter(const char *function)
{
    bool is_cupti = !strncmp(function, "cupti", strlen("cupti"));
    fake_require(is_cupti || !fake_callback_depth, "no CUDA call from a callback");
    if (!user_process && is_cupti)
        user_process = getpid();
    fake_require(!user_process || user_process == getpid(), "no CUDA or CUPTI call after a fork");
    pthread_mutex_lock(&lock);
    int result = 0;
    if (fault.function && !strcmp(fault.function, function) && !fault.after--) {
        result = fault.result;
        fault.function = NULL;
    }
    pthread_mutex_unlock(&lock);
    return result;
}

static CUresult begin(const char *function)
{
    CUresult result = (CUresult)fake_enter(function);
    if (result == CUDA_SUCCESS && (!initialised || exited))
        result = exited ? CUDA_ERROR_DEINITIALIZED : CUDA_ERROR_NOT_INITIALIZED;
    if (result == CUDA_SUCCESS)
        pthread_mutex_lock(&lock);
    return result;
}

static CUresult end(CUresult result)
{
    pthread_mutex_unlock(&lock);
    return result;
}

/* Defines a driver function whose body runs under the lock. */
#define DRIVER_CALL(function, parameters, arguments)                                               \
    static CUresult locked_##function parameters;                                                  \
    CUresult function parameters                                                                   \
    {                                                                                              \
        CUresult result = begin(#function);                                                        \
        return result ? result : end(locked_##function arguments);                                 \
    }                                                                                              \
    static CUresult locked_##function parameters

static void init_stream(fake_stream stream)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    stream->context = current;
    stream->context_id = current->id;
    stream->time_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    stream->held_after = NOT_HELD;
}

static bool is_default(fake_stream stream)
{
    return (uintptr_t)stream <= (uintptr_t)CU_STREAM_PER_THREAD;
}

static fake_stream resolve(fake_stream stream)
{
    fake_require(current || !is_default(stream), "a default stream needs a current context");
    stream = is_default(stream) ? &current->default_stream : stream;
    fake_require(stream->context_id == stream->context->id, "no use of a stream after a reset");
    return stream;
}

static void note_exit(void)
{
    exited = true;
}

void fake_use_device(int device)
{
    if (!atomic_exchange(&initialised, true)) {
        user_process = getpid();
        atexit(note_exit);
    }
    pthread_mutex_lock(&lock);
    current = &contexts[device];
    if (!current->id) {
        current->id = ++context_count;
        init_stream(&current->default_stream);
    }
    pthread_mutex_unlock(&lock);
}

int fake_current_device(void)
{
    return current ? (int)(current - contexts) : -1;
}

bool fake_driver_is_initialised(void)
{
    return initialised;
}

bool fake_driver_has_exited(void)
{
    return exited;
}

static void announce(const char *function, bool entering, uint32_t correlation, int result)
{
    const fake_hooks *hooks = fake_installed_hooks;
    if (hooks)
        hooks->call(function, entering, correlation, result);
}

void fake_reset_device(void)
{
    announce("cuDevicePrimaryCtxReset", true, 0, 0);
    pthread_mutex_lock(&lock);
    current->id = 0;
    pthread_mutex_unlock(&lock);
    announce("cuDevicePrimaryCtxReset", false, 0, 0);
}

fake_stream fake_stream_create(void)
{
    pthread_mutex_lock(&lock);
    fake_require(stream_count < MAX_STREAMS, "a test may make only so many streams");
    fake_stream stream = &streams[stream_count++];
    init_stream(stream);
    pthread_mutex_unlock(&lock);
    return stream;
}

void fake_stream_hold(fake_stream stream)
{
    pthread_mutex_lock(&lock);
    stream->held_after = stream->position;
    pthread_mutex_unlock(&lock);
}

void fake_stream_release(fake_stream stream)
{
    stream->held_after = NOT_HELD;
}

bool fake_has_finished(fake_mark mark)
{
    return mark.position <= mark.stream->held_after;
}

static void set_capturing(const char *function, fake_stream stream, bool capturing)
{
    announce(function, true, 0, 0);
    pthread_mutex_lock(&lock);
    stream->capturing = capturing;
    captures += capturing ? 1 : UINT64_MAX;
    pthread_mutex_unlock(&lock);
    announce(function, false, 0, 0);
}

void fake_capture_begin(fake_stream stream)
{
    set_capturing("cuStreamBeginCapture_v2", stream, true);
}

void fake_capture_end(fake_stream stream)
{
    set_capturing("cuStreamEndCapture", stream, false);
}

static void enqueue(fake_stream handle, fake_operation operation, uint32_t correlation)
{
    pthread_mutex_lock(&lock);
    fake_stream stream = resolve(handle);
    bool captured = stream->capturing;
    fake_mark mark = {stream, ++stream->position};
    if (!captured && !operation.has_times) {
        operation.start = stream->time_ns;
        operation.end = stream->time_ns += operation.ns;
        operation.device = (uint32_t)(stream->context - contexts);
        operation.stream = is_default(handle) ? 7 : 13 + (uint32_t)(stream - streams);
    }
    pthread_mutex_unlock(&lock);

    const fake_hooks *hooks = fake_installed_hooks;
    if (hooks && captured)
        hooks->node_created();
    else if (hooks)
        hooks->operation(&operation, correlation, mark);
}

void fake_launch(const fake_call *call)
{
    uint32_t correlation = call->correlation ? call->correlation : ++last_correlation;
    announce(call->function, true, correlation, 0);
    for (size_t i = 0; i < call->count && !call->result; i++)
        enqueue(call->stream, call->operations[i], correlation);
    if (call->before_return)
        call->before_return();
    announce(call->function, false, correlation, call->result);
}

void fake_kernel(fake_stream stream, const char *name, uint64_t ns)
{
    fake_operation kernel = {.kind = FAKE_KERNEL, .name = name, .ns = ns};
    fake_launch(&(fake_call){"cuLaunchKernel", stream, &kernel, .count = 1});
}

uint64_t fake_events_created(void)
{
    return event_count;
}

uint64_t fake_events_recorded_on(fake_stream stream)
{
    return is_default(stream) ? recorded_on_handle[(uintptr_t)stream] : stream->events_recorded;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = 13000;
    return (CUresult)fake_enter(__func__);
}

DRIVER_CALL(cuDeviceGetCount, (int *count), (count))
{
    *count = FAKE_DEVICES;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuDeviceGetName, (char *name, int size, CUdevice device), (name, size, device))
{
    snprintf(name, (size_t)size, "Fake GPU %d", device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device);
DRIVER_CALL(cuDeviceGetUuid_v2, (CUuuid * uuid, CUdevice device), (uuid, device))
{
    memset(uuid, 0xf0 + device, sizeof *uuid);
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuCtxGetCurrent, (CUcontext * context), (context))
{
    *context = current;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuCtxGetId, (CUcontext context, unsigned long long *id), (context, id))
{
    *id = id_just_checked = context->id;
    return *id ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

DRIVER_CALL(cuCtxPushCurrent_v2, (CUcontext context), (context))
{
    pushed_over = current;
    current = context;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuCtxPopCurrent_v2, (CUcontext * context), (context))
{
    *context = current;
    current = pushed_over;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuStreamGetCtx, (CUstream stream, CUcontext *context), (stream, context))
{
    *context = resolve(stream)->context;
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *status), (stream, status))
{
    *status = resolve(stream)->capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                         : CU_STREAM_CAPTURE_STATUS_NONE;
    return stream == CU_STREAM_LEGACY && captures ? CUDA_ERROR_STREAM_CAPTURE_IMPLICIT
                                                  : CUDA_SUCCESS;
}

DRIVER_CALL(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode * mode), (mode))
{
    CUstreamCaptureMode previous = capture_mode;
    capture_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

static void require_relaxed(void)
{
    fake_require(!captures || capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED,
                 "event calls during a capture need relaxed mode");
}

DRIVER_CALL(cuEventCreate, (CUevent * event, unsigned flags), (event, flags))
{
    require_relaxed();
    fake_require(current && !flags, "a timing event needs a current context");
    if (event_count == MAX_EVENTS)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *event = &events[event_count++];
    **event = (struct CUevent_st){.context = current, .context_id = current->id};
    return CUDA_SUCCESS;
}

DRIVER_CALL(cuEventRecord, (CUevent event, CUstream handle), (event, handle))
{
    require_relaxed();
    fake_stream stream = resolve(handle);
    fake_require(handle, "stream 0 must be named as legacy or per-thread");
    fake_require(event->context_id == stream->context_id,
                 "an event and its stream share a context");
    fake_require(!stream->capturing && !(handle == CU_STREAM_LEGACY && captures),
                 "no event may enter a capture");
    event->time_ns = stream->time_ns;
    event->mark = (fake_mark){stream, ++stream->position};
    ++*(is_default(handle) ? &recorded_on_handle[(uintptr_t)handle] : &stream->events_recorded);
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event)
{
    CUresult result = (CUresult)fake_enter(__func__);
    while (!fake_has_finished(event->mark))
        usleep(100);
    return result;
}

/* The library uses the first version, which every driver has. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent stop);
DRIVER_CALL(cuEventElapsedTime, (float *milliseconds, CUevent start, CUevent stop),
            (milliseconds, start, stop))
{
    require_relaxed();
    uint64_t checked = id_just_checked;
    id_just_checked = 0;
    if (start->context_id != start->context->id) {
        fake_require(checked == start->context_id, "no use of an event after a reset");
        return CUDA_ERROR_CONTEXT_IS_DESTROYED; /* it lost a race with the reset */
    }
    if (!start->mark.stream || !stop->mark.stream)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!fake_has_finished(stop->mark))
        return CUDA_ERROR_NOT_READY;
    *milliseconds = (float)((double)(stop->time_ns - start->time_ns) / 1e6);
    return CUDA_SUCCESS;
}
