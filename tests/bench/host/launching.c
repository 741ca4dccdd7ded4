/* The jobs that involve the fake driver or CUPTI. Their floors make the same calls of the fakes
 * without the library, so that the difference is the library's own share. */
#include "fake_gpu.h"
#include "job.h"
#include "random.h"

#include <cuda.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#define BATCH 1000
#define EVENT_BATCH 50 /* far shorter than a time slice */
#define GRAPH_NODES 100
#define LEAST_SYMBOLS 100
#define MOST_RECORD_BYTES 256
#define MOST_BUFFERS 28 /* of the 32 that the smallest budget in rows.py allows */

static char **symbols;
static uint64_t symbol_count;
static uint32_t launch_id, unwatched_id;
static _Atomic uint32_t correlations_taken, streams_taken;

/* This thread plays CUPTI by hand, since the fake's own bookkeeping would dwarf the library's. */
static _Thread_local struct {
    uint64_t random, launched;
    uint32_t first_correlation, next_correlation;
    fake_operation kernel;
    uint8_t *buffer;
    size_t used;
    const volatile uint64_t *delivered[MOST_BUFFERS]; /* or NULL, once it is seen to be free */
} batch;

static void prepare_launches(void)
{
    fake_use_device(0);
    symbol_count = MAX(LEAST_SYMBOLS, settings.names);
    symbols = make_names(symbol_count, 40, LONGEST_NAME);
    launch_id = fake_cupti_callback_id("cuLaunchKernel");
    unwatched_id = fake_cupti_callback_id("cuCtxGetCurrent");
}

static void read_operations(prof_buffer *operations, void *context)
{
    (void)context;
    prof_operation each;
    for (size_t i = 0, count = prof_operations_count(operations); i < count; i++)
        must(prof_operations_get(operations, i, &each, sizeof each));
}

static void prepare_subscriber(void)
{
    prepare_launches();
    must(prof_subscribe_operations(read_operations, NULL));
}

/* No GPU could outrun the collector, and a refused buffer would count as a loss. So this waits for
 * a place among this thread's buffers. The collector zeroes each one when it is done with it. */
static size_t await_free_place(void)
{
    for (;; usleep(100)) {
        size_t free_place = SIZE_MAX;
        for (size_t i = 0; i < MAX(MOST_BUFFERS / settings.threads, 1); i++) {
            if (batch.delivered[i] && !*batch.delivered[i])
                batch.delivered[i] = NULL;
            free_place = batch.delivered[i] ? free_place : i;
        }
        if (free_place != SIZE_MAX)
            return free_place;
    }
}

static void request_buffer(uint64_t count)
{
    if (!batch.kernel.stream) {
        batch.kernel = (fake_operation){FAKE_KERNEL, .stream = ++streams_taken,
                                        .end = (uint64_t)time(NULL) * 1000000000};
        batch.random = random_seed(batch.kernel.stream);
    }
    size_t size, place = await_free_place();
    if (!(batch.buffer = fake_cupti_request(&size)))
        errx(1, "a buffer was refused");
    batch.delivered[place] = (const uint64_t *)(const void *)batch.buffer;
    if (size < count * MOST_RECORD_BYTES)
        errx(1, "a batch does not fit a buffer of %zu bytes", size);
    batch.first_correlation = (correlations_taken += (uint32_t)count) - (uint32_t)count + 1;
    batch.next_correlation = batch.first_correlation;
}

static void call_back(uint32_t id, uint32_t correlation, uint64_t count)
{
    for (; count--; correlation++)
        fake_cupti_launch(id, correlation, symbols[correlation % LEAST_SYMBOLS]);
}

static void launch_unwatched(uint64_t count)
{
    call_back(unwatched_id, 0, count);
}

static void launch(uint64_t count)
{
    uint64_t in_region = settings.launches_in_region;
    for (uint64_t i = 0; i < count; i += in_region) {
        prof_start(region_names[(batch.launched + i) / in_region % settings.names], PROF_NO_STREAM);
        call_back(launch_id, batch.first_correlation + (uint32_t)i, MIN(in_region, count - i));
        prof_stop();
    }
}

void launch_next_of_batch(void)
{
    call_back(launch_id, batch.next_correlation++, 1);
}

static void prepare_stacks(void)
{
    prepare_launches();
    symbol_count = LEAST_SYMBOLS;
    make_stack_shapes();
}

static void write_records(uint64_t count)
{
    fake_operation *kernel = &batch.kernel;
    batch.used = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t symbol = batch.launched++ % symbol_count, draw = random_next(&batch.random);
        kernel->name = symbols[symbol];
        kernel->grid[0] = 1 + (int32_t)symbol;
        kernel->start = kernel->end + draw % 2048;
        kernel->end = kernel->start + 1000 + 300 * (symbol % LEAST_SYMBOLS) + (draw >> 16) % 2048;
        batch.used +=
            fake_cupti_write_record(batch.buffer + batch.used, kernel, batch.first_correlation + i);
    }
}

static void complete_buffer(uint64_t count)
{
    (void)count;
    fake_cupti_complete(batch.buffer, batch.used);
}

static void deliver(uint64_t count)
{
    write_records(count);
    complete_buffer(count);
}

static void fill_buffer(uint64_t count)
{
    request_buffer(count);
    launch(count);
    write_records(count);
}

void record_launches(uint64_t count)
{
    for (uint64_t some; (some = MIN(count, BATCH)); count -= some) {
        fill_buffer(some);
        complete_buffer(some);
    }
}

void record_history(void)
{
    prepare_launches();
    record_launches(settings.history);
    must(prof_flush(NULL));
}

static fake_stream stream;
static CUevent events[2];
static prof_timer *timer;
static fake_executable graph;

static void prepare_stream(void)
{
    fake_use_device(0);
    stream = fake_stream_create();
    if (cuEventCreate(&events[0], 0) || cuEventCreate(&events[1], 0))
        errx(1, "the fake driver refused an event");
    must(prof_timer_create(&timer));
}

/* The driver calls of a region in a loop, with kernels off. */
static void record_shared_event(void)
{
    unsigned long long id;
    CUstreamCaptureStatus capture;
    cuCtxGetId(NULL, &id);
    cuStreamIsCapturing(stream, &capture);
    cuEventRecord(events[1], stream);
}

uint64_t events_on_stream(void)
{
    return stream ? fake_events_recorded_on(stream) : 0;
}

/* The driver calls of a timer, for a start (0) or a stop (1). */
static void record_event(int which)
{
    CUcontext context;
    unsigned long long id;
    CUstreamCaptureStatus capture;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    cuCtxGetCurrent(&context);
    if (!which)
        cuStreamGetCtx(stream, &context);
    cuCtxGetId(context, &id);
    cuStreamIsCapturing(stream, &capture);
    cuThreadExchangeStreamCaptureMode(&mode);
    cuEventRecord(events[which], stream);
    cuThreadExchangeStreamCaptureMode(&mode);
}

/* Or the poller would fight for the fake driver's one lock, which the floor has to itself. */
static void hold_stream(uint64_t count)
{
    (void)count;
    fake_stream_hold(stream);
}

static void release_stream(uint64_t count)
{
    (void)count;
    fake_stream_release(stream);
    must(prof_flush(NULL));
}

static void capture_graph(void)
{
    prepare_launches();
    prepare_stream();
    fake_capture_begin(stream);
    for (uint64_t node = 0, regions = 0; node < GRAPH_NODES; regions++) {
        must(prof_start(region_names[regions % settings.names], stream));
        for (uint64_t i = 0; i < settings.launches_in_region && node < GRAPH_NODES; i++, node++)
            fake_kernel(stream, symbols[node], 1000 + 300 * node);
        must(prof_stop());
    }
    graph = fake_graph_instantiate(fake_capture_end(stream));
}

static void replay_graph(uint64_t nodes)
{
    (void)nodes;
    fake_graph_launch(graph, stream, 0);
}

static int launch_kernel(prof_stream on, void *context)
{
    (void)context;
    fake_kernel(on, "kernel", 10000);
    return 0;
}

REPEATED(record_events, record_event(0); record_event(1))
REPEATED(record_shared_events, record_shared_event())
REPEATED(timed_kernel, prof_start(region_names[at], stream); fake_kernel(stream, "kernel", 1000);
         prof_stop())
REPEATED(timed_region, prof_start(region_names[at], stream); prof_stop())
REPEATED(time_with_timer, must(prof_timer_start(timer, stream));
         must(prof_timer_stop(timer, NULL, NULL)))
REPEATED(switch_kernels, must(prof_switch_kernels(PROF_OFF)); must(prof_switch_kernels(PROF_ON)))
REPEATED(detach, must(prof_detach()))
REPEATED_READ(measure, prof_measure(&(prof_measurement){sizeof(prof_measurement),
                                                        .launch = launch_kernel, .stream = stream},
                                    &sample))

const job launching_jobs[] = {
    {"launch", launch, "kernels", prepare_launches, BATCH, launch_unwatched, request_buffer,
     .after = deliver},
    {"subscribed_launch", launch, "kernels", prepare_subscriber, BATCH, launch_unwatched,
     request_buffer, .after = deliver},
    {"stacks", launch_from_each_stack, NULL, prepare_stacks, BATCH, .before = request_buffer,
     .after = deliver, .own_ns = mean_launch_ns},
    {"random_stacks", launch_from_random_stacks, NULL, prepare_stacks, BATCH,
     .before = request_buffer, .after = deliver, .own_ns = mean_launch_ns},
    {"decode", complete_buffer, "kernels", prepare_launches, BATCH, .before = fill_buffer},
    {"replay_graph", replay_graph, "kernels", capture_graph, .batch = GRAPH_NODES},
    {"timed_region", timed_region, "event_ns.count", prepare_stream, EVENT_BATCH,
     record_shared_events, hold_stream, .after = release_stream},
    {"timed_kernel", timed_kernel, "event_ns.count", .prepare = prepare_stream},
    {"sometimes_timed_region", timed_region, "calls", .prepare = prepare_stream},
    {"timer", time_with_timer, NULL, prepare_stream, EVENT_BATCH, .floor = record_events},
    {"measure", measure, .prepare = prepare_stream},
    {"switch_kernels", switch_kernels, .prepare = record_history},
    {"detach", detach, .prepare = record_history, .once = true},
    {0},
};
