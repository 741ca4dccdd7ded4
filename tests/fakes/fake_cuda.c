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
#define BATCH_OF_COPIES_NODE 14
#define SHORTEST_CALL_NS 1000

struct CUstream_st {
    CUcontext context;
    uint64_t context_id, time_ns, position;
    _Atomic uint64_t held_after;
    fake_graph graph; /* while it is captured */
    uint64_t events_recorded;
    fake_places last_nodes;
    atomic_bool ends_in_event;
};

struct CUctx_st {
    uint64_t id; /* 0 while it does not exist */
    _Atomic uint32_t holders;
    struct CUstream_st default_stream;
};

struct CUevent_st {
    CUcontext context;
    uint64_t context_id, time_ns;
    fake_mark mark;
};

_Atomic(const fake_hooks *) fake_installed_hooks;
_Thread_local int fake_callback_depth;
_Atomic uint64_t fake_kernels_launched;
atomic_bool fake_callbacks_may_query;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct CUctx_st contexts[FAKE_DEVICES];
static struct CUstream_st streams[MAX_STREAMS];
static struct CUevent_st events[MAX_EVENTS];
static uint64_t stream_count, event_count, context_count, captures, recorded_on_handle[3];
static _Atomic uint32_t last_correlation;
static _Atomic uint64_t addresses_given, allocations, driver_calls;
static atomic_bool initialised, exited, uses_raw_clock;
static atomic_bool was_used, forked_after_use;
static struct {
    const char *function, *struck;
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

bool fake_failure_is_armed(void)
{
    pthread_mutex_lock(&lock);
    bool armed = fault.function != NULL;
    pthread_mutex_unlock(&lock);
    return armed;
}

const char *fake_failed_function(void)
{
    pthread_mutex_lock(&lock);
    const char *function = fault.struck;
    pthread_mutex_unlock(&lock);
    return function;
}

static void note_fork(void)
{
    forked_after_use = was_used;
}

/* Not getpid() in each call: a system call would drown the library's share in the benchmark. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, note_fork);
}

int fake_enter(const char *function)
{
    bool is_cupti = !strncmp(function, "cupti", strlen("cupti"));
    bool may_be_in_callback =
        is_cupti ||
        (fake_callbacks_may_query && (strstr(function, "Get") || strstr(function, "IsCapturing")));
    fake_require(may_be_in_callback || !fake_callback_depth, "no CUDA call from a callback");
    if (!was_used && is_cupti)
        was_used = true;
    fake_require(!forked_after_use, "no CUDA or CUPTI call after a fork");
    pthread_mutex_lock(&lock);
    driver_calls += !is_cupti;
    int result = 0;
    if (fault.function &&
        (!strcmp(fault.function, FAKE_ANY_FUNCTION) || !strcmp(fault.function, function)) &&
        !fault.after--) {
        fault.struck = function;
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

static uint64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

void fake_use_raw_clock(void)
{
    uses_raw_clock = true;
}

uint64_t fake_now_ns(void)
{
    return read_clock(uses_raw_clock ? CLOCK_MONOTONIC_RAW : CLOCK_REALTIME);
}

/* A real call that gives a stream work takes longer than this. It matters only after an event. */
static void take_time(fake_stream stream)
{
    if (stream->ends_in_event && atomic_exchange(&stream->ends_in_event, false))
        for (uint64_t since = read_clock(CLOCK_MONOTONIC);
             read_clock(CLOCK_MONOTONIC) - since < SHORTEST_CALL_NS;)
            continue;
}

static void init_stream(fake_stream stream)
{
    stream->context = current;
    stream->context_id = current->id;
    stream->time_ns = fake_now_ns();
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

static void initialise(void)
{
    if (!atomic_exchange(&initialised, true)) {
        was_used = true;
        atexit(note_exit);
    }
}

/* Returns whether it had to create the context. */
static bool make_current(int device)
{
    initialise();
    pthread_mutex_lock(&lock);
    current = &contexts[device];
    bool is_new = !current->id;
    if (is_new) {
        current->id = ++context_count;
        current->holders = 1;
        init_stream(&current->default_stream);
    }
    pthread_mutex_unlock(&lock);
    const fake_hooks *hooks = fake_installed_hooks;
    if (is_new && hooks)
        hooks->context_created(current);
    return is_new;
}

void fake_use_device(int device)
{
    make_current(device);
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

void fake_announce(fake_announcement call, bool entering)
{
    const fake_hooks *hooks = fake_installed_hooks;
    call.context = current;
    if (hooks)
        hooks->call(&call, entering);
}

bool fake_device_is_quiet(void)
{
    pthread_mutex_lock(&lock);
    bool quiet = !captures;
    for (fake_stream stream = streams; stream < streams + stream_count; stream++)
        quiet &= stream->position <= stream->held_after;
    pthread_mutex_unlock(&lock);
    return quiet;
}

void fake_reset_device(void)
{
    fake_end_context("cuDevicePrimaryCtxReset");
}

void fake_end_context(const char *function)
{
    CUdevice device = fake_current_device();
    fake_announcement call = {.function = function, .parameters = &device};
    fake_announce(call, true);
    const fake_hooks *hooks = fake_installed_hooks;
    if (hooks)
        hooks->context_ending(current);
    pthread_mutex_lock(&lock);
    current->id = 0;
    pthread_mutex_unlock(&lock);
    usleep(1); /* a real one takes milliseconds */
    fake_announce(call, false);
}

void fake_retain_context(int device)
{
    struct {
        CUcontext *context;
        CUdevice device;
    } parameters = {&current, device};
    fake_announcement call = {"cuDevicePrimaryCtxRetain", .parameters = &parameters};
    fake_announce(call, true);
    if (!make_current(device))
        current->holders++;
    fake_announce(call, false);
}

void fake_release_context(void)
{
    CUdevice device = fake_current_device();
    fake_announcement call = {"cuDevicePrimaryCtxRelease_v2", .parameters = &device};
    if (!--current->holders) {
        fake_end_context(call.function);
        return;
    }
    fake_announce(call, true);
    fake_announce(call, false);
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

uint32_t fake_stream_number(fake_stream stream)
{
    return is_default(stream) ? 7 : 13 + (uint32_t)(stream - streams);
}

fake_graph fake_stream_graph(fake_stream stream)
{
    pthread_mutex_lock(&lock);
    fake_graph graph = resolve(stream)->graph;
    pthread_mutex_unlock(&lock);
    return graph;
}

void fake_stream_set_graph(fake_stream stream, fake_graph graph)
{
    pthread_mutex_lock(&lock);
    fake_graph ended = stream->graph;
    for (fake_stream each = streams; ended && each < streams + stream_count; each++)
        each->graph = each->graph == ended ? NULL : each->graph;
    stream->graph = graph;
    stream->last_nodes.count = 0;
    captures += graph ? 1 : UINT64_MAX;
    pthread_mutex_unlock(&lock);
    take_time(stream);
}

void fake_stream_wait(fake_stream stream, fake_stream other)
{
    fake_announcement call = {"cuStreamWaitEvent", .correlation = fake_next_correlation()};
    fake_announce(call, true);
    pthread_mutex_lock(&lock);
    if (!stream->graph)
        stream->last_nodes.count = 0;
    stream->graph = other->graph;
    for (uint32_t i = 0; other->graph && i < other->last_nodes.count; i++)
        stream->last_nodes.places[stream->last_nodes.count++] = other->last_nodes.places[i];
    if (!other->graph && other->time_ns > stream->time_ns)
        stream->time_ns = other->time_ns;
    pthread_mutex_unlock(&lock);
    take_time(stream);
    fake_announce(call, false);
}

void fake_capture_node(fake_stream stream, struct CUgraphNode_st node)
{
    fake_graph graph = fake_stream_graph(stream);
    node.dependencies = stream->last_nodes;
    stream->last_nodes = (fake_places){1, {(uint32_t)graph->count}};
    fake_graph_add(graph, node);
}

fake_mark fake_run(fake_stream handle, fake_operation *operation)
{
    pthread_mutex_lock(&lock);
    fake_stream stream = resolve(handle);
    fake_mark mark = {stream, ++stream->position};
    fake_kernels_launched += operation->kind == FAKE_KERNEL;
    if (!operation->has_times) {
        operation->start = stream->time_ns;
        operation->end = stream->time_ns += operation->ns;
        operation->device = (uint32_t)(stream->context - contexts);
        operation->stream = fake_stream_number(handle);
    }
    pthread_mutex_unlock(&lock);
    take_time(stream);
    return mark;
}

static void enqueue(const fake_call *call, fake_operation operation, uint32_t correlation)
{
    static const int node_types[] = {CU_GRAPH_NODE_TYPE_KERNEL, CU_GRAPH_NODE_TYPE_MEMCPY,
                                     CU_GRAPH_NODE_TYPE_MEMCPY, CU_GRAPH_NODE_TYPE_MEMSET};
    fake_stream stream = call->stream;
    if (fake_stream_graph(stream)) {
        int type =
            strstr(call->function, "Batch") ? BATCH_OF_COPIES_NODE : node_types[operation.kind];
        fake_capture_node(stream, (struct CUgraphNode_st){operation, .type = type});
        return;
    }
    fake_mark mark = fake_run(stream, &operation);
    const fake_hooks *hooks = fake_installed_hooks;
    if (hooks)
        hooks->operation(&operation, correlation, mark);
}

uint32_t fake_next_correlation(void)
{
    return ++last_correlation;
}

void fake_launch(const fake_call *call)
{
    uint32_t correlation = call->correlation ? call->correlation : ++last_correlation;
    bool is_kernel = call->count && call->operations->kind == FAKE_KERNEL;
    fake_announcement announced = {call->function, correlation, call->result,
                                   is_kernel ? call->operations->name : NULL,
                                   .parameters = call->parameters};
    fake_announce(announced, true);
    for (size_t i = 0; i < call->count && !call->result; i++)
        enqueue(call, call->operations[i], correlation);
    if (call->before_return)
        call->before_return();
    fake_announce(announced, false);
}

void fake_kernel(fake_stream stream, const char *name, uint64_t ns)
{
    fake_operation kernel = {.kind = FAKE_KERNEL, .name = name, .ns = ns};
    fake_launch(&(fake_call){"cuLaunchKernel", stream, &kernel, .count = 1});
}

uint64_t fake_allocate(const char *function, size_t bytes)
{
    CUdeviceptr address = (atomic_fetch_add(&addresses_given, 1) + 1) << 21;
    struct {
        CUdeviceptr *address;
        size_t bytes;
    } parameters = {&address, bytes};
    fake_launch(&(fake_call){function, .parameters = &parameters});
    allocations++;
    return address;
}

void fake_free(const char *function, uint64_t address)
{
    fake_launch(&(fake_call){function, .parameters = &address});
    allocations--;
}

uint64_t fake_allocations(void)
{
    return allocations;
}

uint64_t fake_driver_calls(void)
{
    return driver_calls;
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

CUresult cuInit(unsigned flags)
{
    fake_require(!flags, "cuInit takes no flags");
    initialise();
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

/* Those of an H100 SXM. */
DRIVER_CALL(cuDeviceGetAttribute, (int *value, CUdevice_attribute which, CUdevice device),
            (value, which, device))
{
    static const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
        [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
        [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 132,
        [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
        [CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = 32,
        [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 65536,
        [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 228 << 10,
        [CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK] = 1024,
        [CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = FAKE_L2_BYTES,
        [CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE] = 2619000,
        [CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH] = 5120,
    };
    *value = values[which];
    return device < FAKE_DEVICES ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

DRIVER_CALL(cuCtxGetDevice, (CUdevice * device), (device))
{
    *device = fake_current_device();
    return current ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

static bool context_is_busy(void)
{
    bool busy = false;
    pthread_mutex_lock(&lock);
    for (fake_stream stream = streams; stream < streams + stream_count; stream++)
        busy |= stream->context_id == current->id && stream->position > stream->held_after;
    pthread_mutex_unlock(&lock);
    return busy;
}

CUresult cuCtxSynchronize(void)
{
    fake_announcement call = {__func__, .result = fake_enter(__func__)};
    fake_require(current && !captures, "synchronising needs a context, and breaks a capture");
    fake_announce(call, true);
    while (context_is_busy())
        usleep(100);
    fake_announce(call, false);
    return (CUresult)call.result;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes)
{
    CUresult result = (CUresult)fake_enter(__func__);
    if (result == CUDA_SUCCESS)
        *address = fake_allocate(__func__, bytes);
    return result;
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    fake_free(__func__, address);
    return (CUresult)fake_enter(__func__);
}

CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t bytes, CUstream stream)
{
    (void)value;
    fake_require(address, "only allocated memory is set");
    fake_operation set = {.kind = FAKE_MEMSET, .ns = bytes / 2000, .bytes = bytes};
    fake_call call = {__func__, stream, &set, .count = 1, .result = fake_enter(__func__)};
    fake_launch(&call);
    return (CUresult)call.result;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    fake_announcement call = {__func__, .result = (int)begin(__func__)};
    if (!call.result) {
        *context = current;
        end(CUDA_SUCCESS);
    }
    if (initialised && !exited && !fake_callback_depth) {
        fake_announce(call, true);
        fake_announce(call, false);
    }
    return (CUresult)call.result;
}

DRIVER_CALL(cuCtxGetId, (CUcontext context, unsigned long long *id), (context, id))
{
    if (!context && !(context = current))
        return CUDA_ERROR_INVALID_CONTEXT;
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
    *status =
        resolve(stream)->graph ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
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
    fake_require(handle, "stream 0 must be named as legacy or per-thread");
    fake_require(event->context_id == event->context->id, "no use of an event after a reset");
    if (is_default(handle) && (!current || !current->id))
        return CUDA_ERROR_INVALID_CONTEXT;
    fake_stream stream = resolve(handle);
    if (event->context_id != stream->context_id)
        return CUDA_ERROR_INVALID_HANDLE;
    fake_require(!stream->graph && !(handle == CU_STREAM_LEGACY && captures),
                 "no event may enter a capture");
    event->time_ns = stream->time_ns;
    stream->ends_in_event = true;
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

static CUresult check_event(CUevent event)
{
    require_relaxed();
    if (event->context_id != event->context->id) {
        fake_require(id_just_checked == event->context_id, "no use of an event after a reset");
        return CUDA_ERROR_CONTEXT_IS_DESTROYED; /* it lost a race with the reset */
    }
    return !event->mark.stream || fake_has_finished(event->mark) ? CUDA_SUCCESS
                                                                 : CUDA_ERROR_NOT_READY;
}

/* One check of the context covers a query and the reading that follows its success. */
DRIVER_CALL(cuEventQuery, (CUevent event), (event))
{
    CUresult result = check_event(event);
    if (result != CUDA_SUCCESS)
        id_just_checked = 0;
    return result;
}

/* The library uses the first version, which every driver has. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent stop);
DRIVER_CALL(cuEventElapsedTime, (float *milliseconds, CUevent start, CUevent stop),
            (milliseconds, start, stop))
{
    CUresult result = check_event(stop);
    id_just_checked = 0;
    fake_require(result != CUDA_ERROR_NOT_READY, "no asking for the time of an unfinished event");
    if (result != CUDA_SUCCESS)
        return result;
    if (!start->mark.stream || !stop->mark.stream)
        return CUDA_ERROR_INVALID_HANDLE;
    *milliseconds = (float)((double)(stop->time_ns - start->time_ns) / 1e6);
    return CUDA_SUCCESS;
}
