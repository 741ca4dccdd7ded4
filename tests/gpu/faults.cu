// Faults that users of other profilers report, and that only a real GPU can rule out.
#include "reading.cuh"

#include <algorithm>
#include <atomic>
#include <ctime>
#include <cuda.h>
#include <thread>

namespace kernels
{

__global__ void increment(int *value)
{
    ++*value;
}

// Raises its own flag, and notes whether it saw the other's within two seconds.
__global__ void meet(volatile int *mine, const volatile int *other, int *met)
{
    *mine = 1;
    for (uint64_t start = device_ns(); !*other && device_ns() - start < 2000 * ms;)
        ;
    *met = *other;
}

} // namespace kernels

namespace
{

int *zeroed_ints(size_t count)
{
    auto values = reinterpret_cast<int *>(device_memory(count * sizeof(int)));
    OK(cudaMemset(values, 0, count * sizeof(int)));
    OK(cudaDeviceSynchronize());
    return values;
}

int read_int(const int *on_device)
{
    int value = 0;
    OK(cudaDeviceSynchronize());
    OK(cudaMemcpy(&value, on_device, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

// Each round is a kernel that counts in values[0], and perhaps a set and a copy.
cudaGraphExec_t counting_graph(cudaStream_t stream, int *values, int rounds,
                               bool only_kernels = false)
{
    return instantiate(capture(stream, [&] {
        for (int i = 0; i < rounds; i++) {
            kernels::increment<<<1, 1, 0, stream>>>(values);
            if (only_kernels)
                continue;
            OK(cudaMemsetAsync(values + 1, 0, sizeof(int), stream));
            OK(cudaMemcpyAsync(values + 2, values, sizeof(int), cudaMemcpyDefault, stream));
        }
    }));
}

void late_attach()
{
    constexpr int rounds = 10, replays = 20;
    cudaStream_t stream = new_stream();
    int *values = zeroed_ints(3);
    cudaGraphExec_t graph = counting_graph(stream, values, rounds);
    OK(cudaGraphLaunch(graph, stream));
    OK(cudaDeviceSynchronize());

    for (int i = 0; i < replays; i++) {
        gpuprof::scope region("replay", stream);
        OK(cudaGraphLaunch(graph, stream));
    }
    REQUIRE_EQUAL(read_int(values + 2), rounds * (replays + 1));
    result table(prof_read_kernels, "replay");
    OK(table.status);
    REQUIRE_EQUAL(table["gpu_ns.count"], replays);
    const prof_sample *row;
    uint64_t listed = 0;
    for (size_t i = 0; (row = table.child(i)) != nullptr; i++)
        listed += strstr(prof_sample_name(row), "increment") ? value_of(row, "calls") : 0;
    REQUIRE_EQUAL(listed, rounds * replays);
    require_nothing_lost();
    puts("a graph that ran before profiling began computes the same, and its kernels are listed");
}

// Another process that allocates on this GPU meanwhile can fail it.
template <bool OnlyKernels> void long_graph_run()
{
    constexpr int nodes = 999, rounds = OnlyKernels ? nodes : nodes / 3;
    constexpr int stretches = 10, replays_each = 3010, replays = stretches * replays_each;
    OK(prof_init(nullptr));
    cudaStream_t stream = new_stream();
    int *values = zeroed_ints(3);
    cudaGraphExec_t graph = counting_graph(stream, values, rounds, OnlyKernels);
    size_t free_bytes[stretches], total;
    double processor_s[stretches];
    for (int stretch = 0; stretch < stretches; stretch++) {
        clock_t began = clock();
        for (int i = 1; i <= replays_each; i++) {
            {
                gpuprof::scope region("replay");
                OK(cudaGraphLaunch(graph, stream));
            }
            if (i % 10 == 0)
                OK(cudaStreamSynchronize(stream));
        }
        processor_s[stretch] = double(clock() - began) / CLOCKS_PER_SEC;
        OK(cudaMemGetInfo(&free_bytes[stretch], &total));
        printf("tenth %d: %.1f s of processor time, %zu MiB free\n", stretch + 1,
               processor_s[stretch], free_bytes[stretch] >> 20);
    }
    double grown_mib = (double(free_bytes[0]) - double(free_bytes[stretches - 1])) / (1 << 20);
    double slowdown = processor_s[stretches - 1] / processor_s[0];
    result totals(prof_read, "replay");
    printf("%lu operations, %lu lost; GPU memory grew by %.0f MiB, processor time %.2f times\n",
           totals["operations"], totals["lost"], grown_mib, slowdown);
    OK(totals.status);
    REQUIRE_EQUAL(read_int(values), rounds * replays);
    REQUIRE_EQUAL(totals["operations"], uint64_t(nodes) * replays);
    REQUIRE_EQUAL(totals["gpu_ns.count"], replays);
    REQUIRE_EQUAL(totals["lost"], 0); // which includes records with bad times
    REQUIRE(grown_mib < 64);
    REQUIRE(slowdown < 1.5);
}

constexpr auto long_mixed_run = long_graph_run<false>, long_kernel_run = long_graph_run<true>;

void waiting_kernels()
{
    OK(prof_init(nullptr));
    OK(prof_sample_every("*", 10));
    cudaStream_t first = new_stream(), second = new_stream();
    for (bool as_graphs : {false, true}) {
        int *flags = zeroed_ints(4);
        auto launch = [&](cudaStream_t stream, int side) {
            gpuprof::scope region("meet", stream);
            kernels::meet<<<1, 1, 0, stream>>>(flags + side, flags + 1 - side, flags + 2 + side);
        };
        if (as_graphs) {
            cudaGraphExec_t one = instantiate(capture(first, [&] { launch(first, 0); }));
            cudaGraphExec_t other = instantiate(capture(second, [&] { launch(second, 1); }));
            OK(cudaGraphUpload(one, first));
            OK(cudaGraphUpload(other, second));
            OK(cudaGraphLaunch(one, first));
            OK(cudaGraphLaunch(other, second));
        } else {
            launch(first, 0);
            launch(second, 1);
        }
        REQUIRE(read_int(flags + 2) && read_int(flags + 3));
    }
    REQUIRE_EQUAL(result(prof_read, "meet")["kernels"], 4); // so none was replayed
    puts("kernels that wait for each other run together, alone or in graphs, and run once");
}

// The best of several rounds, which other work on the machine disturbs least.
double launch_ns(cudaStream_t stream)
{
    constexpr int launches = 500; // too few to fill the GPU's queue
    double best = 1;
    for (int round = 0; round < 200; round++) {
        double before = seconds_now();
        for (int i = 0; i < launches; i++)
            kernels::empty<<<1, 1, 0, stream>>>();
        best = std::min(best, seconds_now() - before);
        OK(cudaStreamSynchronize(stream));
    }
    return best / launches * 1e9;
}

void after_detach()
{
    cudaStream_t stream = new_stream();
    double before = launch_ns(stream);
    OK(prof_init(nullptr));
    double traced = launch_ns(stream);
    OK(prof_detach());
    double after = launch_ns(stream);
    spin_in_region("timed", stream, ms);
    REQUIRE_EQUAL(result(prof_read, "timed")["event_ns.count"], 1);
    printf("a launch takes %.0f ns before, %.0f traced, and %.0f after prof_detach\n", before,
           traced, after);
    REQUIRE(after < 1.05 * before);
}

// As NCCL's watchdog does, another thread keeps asking about an event.
void detach_beside_thread()
{
    cudaStream_t stream = new_stream();
    cudaEvent_t event;
    OK(cudaEventCreate(&event));
    std::atomic<bool> finished{false};
    std::thread watchdog([&] {
        while (!finished)
            cudaEventQuery(event);
    });
    for (int i = 0; i < 20; i++) {
        OK(prof_switch_kernels(PROF_ON));
        spin_in_region("work", stream, ms);
        OK(prof_detach());
    }
    finished = true;
    watchdog.join();
    REQUIRE_EQUAL(result(prof_read, "work")["gpu_ns.count"], 20);
    puts("detaching is safe while another thread is in CUDA");
}

// Run this with a CUPTI before 12.9 too, which must never be refused a buffer.
void out_of_buffers()
{
    constexpr uint64_t launches = 100000;
    init_with([](prof_options &options) { options.activity_bytes = 1 << 20; });
    persistent_kernel kernel;
    cudaStream_t stream = new_stream();
    kernel.launch(new_stream());
    for (uint64_t i = 0; i < launches; i++)
        kernels::empty<<<1, 1, 0, stream>>>();
    kernel.release();
    OK(cudaDeviceSynchronize());
    OK(prof_flush(nullptr));
    result all(prof_read_kernels, nullptr);
    REQUIRE(all["lost"] > 0 && all["kernels"] + all["lost"] >= launches + 1);
    printf("with no buffer left, %lu kernels were kept and %lu lost\n", all["kernels"],
           all["lost"]);
}

void second_device()
{
    int count = 0;
    OK(cudaGetDeviceCount(&count));
    if (count < 2) {
        puts("this check needs two GPUs");
        _exit(skipped);
    }
    OK(cudaSetDevice(1));
    OK(prof_sample_every("*", 10));
    spin_in_region("work", new_stream(), 200 * ms);
    REQUIRE_EQUAL(result(prof_read, "work")["gpu_ns.count"], 1);
    REQUIRE_EQUAL(value_of(result(prof_read_devices).child(0), "id"), 1);
    auto state =
        driver_function<decltype(cuDevicePrimaryCtxGetState)>("cuDevicePrimaryCtxGetState");
    for (int device = 0; device < count; device++) {
        unsigned flags;
        int active = 0;
        OK(state(device, &flags, &active));
        REQUIRE_EQUAL(active, device == 1);
    }
    puts("a read waits for device 1, and no other device gets a context");
}

} // namespace

int main(int argc, char **argv)
{
    return run_checks(argc, argv,
                      {{"late-attach", late_attach},
                       {"long-graph-run", long_mixed_run},
                       {"long-kernel-run", long_kernel_run},
                       {"waiting-kernels", waiting_kernels},
                       {"after-detach", after_detach},
                       {"detach-beside-thread", detach_beside_thread},
                       {"out-of-buffers", out_of_buffers},
                       {"second-device", second_device}});
}
