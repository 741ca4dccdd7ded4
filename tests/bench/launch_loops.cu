// The launch loops of gpu_bench.py, as a library, so that every profiler meets the same code.
#include "bare_cupti.cuh"

#include <gpuprof.h>

#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

namespace
{

enum marking {
    unmarked,
    event_pair,
    host_region,
    timed_region
};

constexpr int graph_nodes = 100;
constexpr size_t buffer_bytes = 256 << 10;

std::atomic<uint64_t> bare_records;
std::mutex pool_lock;
std::vector<uint8_t *> pool;

void launch_loop(cudaStream_t stream, int count, uint64_t ns, marking mark)
{
    cudaEvent_t events[2];
    for (cudaEvent_t &event : events)
        OK(cudaEventCreate(&event));
    for (int i = 0; i < count; i++) {
        if (mark == event_pair)
            cudaEventRecord(events[0], stream);
        else if (mark != unmarked)
            prof_start("launch", mark == timed_region ? stream : PROF_NO_STREAM);
        if (ns)
            kernels::spin<<<1, 1, 0, stream>>>(ns);
        else
            kernels::empty<<<1, 1, 0, stream>>>();
        if (mark == event_pair)
            cudaEventRecord(events[1], stream);
        else if (mark != unmarked)
            prof_stop();
    }
    OK(cudaStreamSynchronize(stream));
}

} // namespace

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
    launch_loop(streams[0], count / thread_count, ns, marking(mark));
    for (std::thread &other : others)
        other.join();
    return seconds_now() - began;
}

extern "C" double run_graphs(int count)
{
    static cudaStream_t stream = new_stream();
    static cudaGraph_t captured = capture(stream, [] {
        for (int i = 0; i < graph_nodes; i++)
            kernels::empty<<<1, 1, 0, stream>>>();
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

// The floor: the library's kinds and callbacks, with every record counted and thrown away.
extern "C" void start_bare_cupti()
{
    attach_bare_cupti([](void *, CUpti_CallbackDomain, CUpti_CallbackId, const void *) {},
                      [](uint8_t **buffer, size_t *size, size_t *max_records) {
                          std::lock_guard<std::mutex> hold(pool_lock);
                          if (pool.empty())
                              pool.push_back(static_cast<uint8_t *>(calloc(1, buffer_bytes)));
                          *buffer = pool.back();
                          pool.pop_back();
                          *size = buffer_bytes;
                          *max_records = 0;
                      },
                      [](CUcontext, uint32_t, uint8_t *buffer, size_t, size_t used) {
                          for_each_record(buffer, used,
                                          [](const bare_record &) { bare_records++; });
                          memset(buffer, 0, used);
                          std::lock_guard<std::mutex> hold(pool_lock);
                          pool.push_back(buffer);
                      });
}

extern "C" uint64_t bare_cupti_kernels()
{
    OK(cuptiActivityFlushAll(0));
    return bare_records;
}

extern "C" void start_gpuprof(const char *output, int traces_kernels, int saves_cost)
{
    prof_options options = {};
    options.size = sizeof options;
    options.output = output;
    options.kernels = traces_kernels ? PROF_ON : PROF_OFF;
    options.graphs = saves_cost ? PROF_GRAPHS_WHOLE : PROF_GRAPHS_NODES;
    options.events_every = saves_cost ? 100 : 1;
    OK(prof_init(&options));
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
