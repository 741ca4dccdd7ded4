// The launch loops of gpu_bench.py, as a library, so that every profiler meets the same code.
#include "bare_cupti.cuh"

#include <gpuprof.h>

#include <atomic>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

namespace
{

// In the order of gpu_bench.py.
enum marking {
    unmarked,
    host_region,
    timed_region,
    event_pair,
    checked_pair,  // with the driver calls that the library's plain path makes around each event
    rotating_pair, // from a ring of events
    polled_pair    // from that ring, which another thread reads
};

constexpr int graph_nodes = 100, ring_pairs = 2048;

CUpti_SubscriberHandle subscriber;
size_t buffer_bytes;
std::atomic<uint64_t> bare_records, name_bytes;
std::mutex pool_lock;
std::vector<uint8_t *> pool;
std::atomic<bool> is_flushing;
std::thread flusher;

void launch(cudaStream_t stream, uint64_t ns)
{
    if (ns)
        kernels::spin<<<1, 1, 0, stream>>>(ns);
    else
        kernels::empty<<<1, 1, 0, stream>>>();
}

std::vector<cudaEvent_t> new_events(size_t count)
{
    std::vector<cudaEvent_t> events(count);
    for (cudaEvent_t &event : events)
        OK(cudaEventCreate(&event));
    return events;
}

cudaEvent_t *pair_in_ring(int number)
{
    static std::vector<cudaEvent_t> ring = new_events(size_t{2} * ring_pairs);
    return &ring[size_t{2} * (number % ring_pairs)];
}

void record_with_checks(cudaEvent_t event, cudaStream_t stream)
{
    static auto get_context = driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent");
    static auto get_id = driver_function<decltype(cuCtxGetId)>("cuCtxGetId");
    static auto is_capturing =
        driver_function<decltype(cuStreamIsCapturing)>("cuStreamIsCapturing");
    static auto exchange_mode = driver_function<decltype(cuThreadExchangeStreamCaptureMode)>(
        "cuThreadExchangeStreamCaptureMode");
    CUcontext context;
    unsigned long long id;
    CUstreamCaptureStatus status;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    OK(get_context(&context));
    OK(get_id(context, &id));
    OK(exchange_mode(&mode));
    OK(is_capturing(stream, &status));
    OK(cudaEventRecord(event, stream));
    OK(exchange_mode(&mode));
}

// It reads each pair as the library's plain path does, until `recorded` is negative.
void poll_ring(const std::atomic<int> &recorded)
{
    float milliseconds;
    for (int next = 0; recorded >= 0; usleep(5000))
        for (; next < recorded && cudaEventQuery(pair_in_ring(next)[1]) == cudaSuccess; next++)
            cudaEventElapsedTime(&milliseconds, pair_in_ring(next)[0], pair_in_ring(next)[1]);
}

// Returns when the last kernel ended, which is before the polling thread does.
double launch_between_events(cudaStream_t stream, int count, uint64_t ns, marking mark)
{
    std::vector<cudaEvent_t> own = new_events(2);
    std::atomic<int> recorded{0};
    std::thread poller;
    if (mark == polled_pair)
        poller = std::thread([&] { poll_ring(recorded); });
    auto record = [&](cudaEvent_t event) {
        mark == checked_pair ? record_with_checks(event, stream)
                             : void(cudaEventRecord(event, stream));
    };
    for (int i = 0; i < count; i++) {
        cudaEvent_t *pair = mark >= rotating_pair ? pair_in_ring(i) : own.data();
        record(pair[0]);
        launch(stream, ns);
        record(pair[1]);
        recorded.store(i + 1, std::memory_order_release);
    }
    OK(cudaStreamSynchronize(stream));
    double ended = seconds_now();
    recorded = -1;
    if (poller.joinable())
        poller.join();
    return ended;
}

// Returns when the last kernel ended.
double launch_loop(cudaStream_t stream, int count, uint64_t ns, marking mark)
{
    if (mark >= event_pair)
        return launch_between_events(stream, count, ns, mark);
    for (int i = 0; i < count; i++) {
        if (mark != unmarked)
            prof_start("launch", mark == timed_region ? stream : PROF_NO_STREAM);
        launch(stream, ns);
        if (mark != unmarked)
            prof_stop();
    }
    OK(cudaStreamSynchronize(stream));
    return seconds_now();
}

void CUPTIAPI ignore_call(void *, CUpti_CallbackDomain, CUpti_CallbackId, const void *) {}

void CUPTIAPI read_name(void *, CUpti_CallbackDomain, CUpti_CallbackId id, const void *data)
{
    const auto *call = static_cast<const CUpti_CallbackData *>(data);
    if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel && call->callbackSite == CUPTI_API_ENTER &&
        call->context && call->symbolName)
        name_bytes.store(strlen(call->symbolName), std::memory_order_relaxed);
}

void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *max_records)
{
    std::lock_guard<std::mutex> hold(pool_lock);
    if (pool.empty())
        pool.push_back(static_cast<uint8_t *>(calloc(1, buffer_bytes)));
    *buffer = pool.back();
    pool.pop_back();
    *size = buffer_bytes;
    *max_records = 0;
}

// An event's record counts only if it has the GPU's time.
bool counts([[maybe_unused]] const CUpti_Activity *record)
{
#if CUPTI_API_VERSION >= 130000
    if (record->kind == CUPTI_ACTIVITY_KIND_CUDA_EVENT)
        return reinterpret_cast<const CUpti_ActivityCudaEvent2 *>(record)->deviceTimestamp != 0;
#endif
    return true;
}

void CUPTIAPI count_buffer(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t used)
{
    uint64_t count = 0;
    for (CUpti_Activity *record = nullptr;
         cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;)
        count += counts(record);
    bare_records += count;
    memset(buffer, 0, used);
    std::lock_guard<std::mutex> hold(pool_lock);
    pool.push_back(buffer);
}

} // namespace

// For loops in Python.
extern "C" cudaStream_t own_stream()
{
    static cudaStream_t stream = new_stream();
    return stream;
}

extern "C" void launch_one()
{
    launch(own_stream(), 0);
}

extern "C" void wait_for_launches()
{
    OK(cudaStreamSynchronize(own_stream()));
}

// Each returns the seconds that `count` kernels took.
extern "C" double run_launches(int count, uint64_t ns, int thread_count, int mark)
{
    static std::vector<cudaStream_t> streams;
    while (int(streams.size()) < thread_count)
        streams.push_back(new_stream());
    double began = seconds_now();
    std::vector<std::thread> others;
    for (int i = 1; i < thread_count; i++)
        others.emplace_back(launch_loop, streams[i], count / thread_count, ns, marking(mark));
    double ended = launch_loop(streams[0], count / thread_count, ns, marking(mark));
    for (std::thread &other : others)
        other.join();
    return (others.empty() ? ended : seconds_now()) - began;
}

extern "C" double run_graphs(int count, uint64_t ns)
{
    cudaStream_t stream = own_stream();
    static std::map<uint64_t, cudaGraph_t> by_duration;
    cudaGraph_t &captured = by_duration[ns];
    if (!captured)
        captured = capture(stream, [&] {
            for (int i = 0; i < graph_nodes; i++)
                launch(stream, ns);
        });
    // CUPTI can trace a graph as a whole only if that was asked for before its instantiation.
    cudaGraphExec_t graph = instantiate(captured);
    OK(cudaGraphUpload(graph, stream));
    OK(cudaStreamSynchronize(stream));
    double began = seconds_now();
    for (int i = 0; i < count / graph_nodes; i++)
        OK(cudaGraphLaunch(graph, stream));
    OK(cudaStreamSynchronize(stream));
    double seconds = seconds_now() - began;
    OK(cudaGraphExecDestroy(graph));
    return seconds;
}

extern "C" void start_bare_callbacks(int reads_names)
{
    subscriber = follow_launches(reads_names ? read_name : ignore_call);
}

// The library's kinds, with every record counted and thrown away. A period of 0 never flushes.
extern "C" void start_bare_records(int buffer_kib, int flush_ms)
{
    buffer_bytes = size_t(buffer_kib) << 10;
    enable_records(lend_buffer, count_buffer);
    is_flushing = flush_ms != 0;
    flusher = std::thread([flush_ms] {
        for (; is_flushing; usleep(1000 * flush_ms))
            OK(cuptiActivityFlushAll(0));
    });
}

// Older toolkits give no such records, which the benchmark shows as missing.
extern "C" void record_event_times()
{
#if CUPTI_API_VERSION >= 130000
    OK(cuptiActivityEnableCudaEventDeviceTimestamps(1));
    OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CUDA_EVENT));
#endif
}

extern "C" uint64_t count_bare_records()
{
    is_flushing = false;
    flusher.join();
    OK(cuptiActivityFlushAll(0));
    return bare_records.exchange(0);
}

// Takes CUPTI out of the process, so that the next profiler starts as the first one did.
extern "C" void finalize_bare_cupti()
{
    if (subscriber)
        OK(cuptiUnsubscribe(subscriber));
    subscriber = nullptr;
    OK(cuptiFinalize());
    for (; !pool.empty(); pool.pop_back())
        free(pool.back());
}

// The options come from the environment.
extern "C" void start_gpuprof()
{
    OK(prof_init(nullptr));
}

extern "C" void switch_kernels(int on)
{
    OK(prof_switch_kernels(on ? PROF_ON : PROF_OFF));
}

extern "C" void detach()
{
    OK(prof_detach());
}

// Reads the results and ends the run. Gives 0 if anything was lost.
extern "C" uint64_t gpuprof_count(const char *region, const char *counter)
{
    prof_sample *sample;
    uint64_t count = 0, lost = 1;
    OK(prof_read_kernels(region, &sample));
    prof_counter_uint(prof_sample_find(sample, counter), &count);
    prof_counter_uint(prof_sample_find(sample, "lost"), &lost);
    prof_sample_free(sample);
    OK(prof_shutdown());
    return lost ? 0 : count;
}
