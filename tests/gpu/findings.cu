// A planted cause for each kind of finding that one GPU can show, and a run without any.
#include "reading.cuh"

#include <thread>
#include <vector>

namespace kernels
{

template <int Number> __global__ void stage(uint64_t ns)
{
    spin_for(ns);
}

__global__ void exchange(uint64_t ns)
{
    spin_for(ns);
}

} // namespace kernels

namespace
{

cudaStream_t stream;
int blocks;

// Its kernels fill the device, and none of them dominates.
void compute(uint64_t ns)
{
    for (auto kernel : {kernels::stage<0>, kernels::stage<1>, kernels::stage<2>, kernels::stage<3>})
        kernel<<<blocks, 1, 0, stream>>>(ns / 4);
}

// Loading a kernel and tracing its first launch are slow, so neither may leave a gap.
void start()
{
    stream = new_stream();
    OK(cudaDeviceGetAttribute(&blocks, cudaDevAttrMultiProcessorCount, 0));
    compute(0);
    for (auto kernel : {kernels::stage<4>, kernels::exchange, kernels::spin})
        kernel<<<1, 1, 0, stream>>>(0);
    kernels::empty<<<1, 1, 0, stream>>>();
    OK(cudaDeviceSynchronize());
    init_with([](prof_options &options) { options.communication = "exchange"; });
    compute(20 * ms);
}

void stay(uint64_t ns)
{
    for (double end = seconds_now() + double(ns) / 1e9; seconds_now() < end;)
        ;
}

template <typename Step> void run_steps(int count, Step step)
{
    for (int i = 0; i < count; i++) {
        gpuprof::scope region("step");
        step(i);
    }
}

void finish()
{
    OK(cudaDeviceSynchronize());
    require_nothing_lost();
    prof_report(PROF_REPORT_TEXT, stdout);
}

// `where` is part of the name of the finding's region or kernel, or null.
void require_finding(const char *rule, uint64_t least_ns, const char *where = nullptr)
{
    finish();
    result findings(prof_read_findings);
    const prof_sample *found = child_with(findings.sample, rule, "ns");
    REQUIRE(found);
    REQUIRE(value_of(found, "ns") >= least_ns);
    REQUIRE(!where || child_with(found, where));
    printf("%s, with %.0f ms at stake\n", rule, double(value_of(found, "ns")) / 1e6);
}

void healthy()
{
    start();
    run_steps(100, [](int) { compute(8 * ms); });
    finish();
    REQUIRE_EQUAL(prof_sample_child_count(result(prof_read_findings).sample), 0);
    puts("a busy device has no findings");
}

void load_then_compute(const char *region, uint64_t load_ns, uint64_t compute_ns)
{
    {
        gpuprof::scope loading(region);
        usleep(load_ns / us);
    }
    compute(compute_ns);
}

void starved()
{
    start();
    run_steps(50, [](int) { load_then_compute("load", 5 * ms, ms); });
    require_finding("starved", 150 * ms, "load");
}

void host_bound()
{
    start();
    run_steps(40, [](int) {
        for (const char *region : {"parse", "sort", "pack"})
            load_then_compute(region, 2 * ms, 200 * us);
    });
    require_finding("host-bound", 150 * ms);
}

void launch_bound()
{
    start();
    run_steps(100, [](int) {
        for (int i = 0; i < 100; i++) {
            kernels::empty<<<1, 1, 0, stream>>>();
            stay(20 * us);
        }
    });
    require_finding("launch-bound", 100 * ms);
}

template <typename Wait> void read_after_each_step(Wait wait)
{
    start();
    run_steps(100, [&](int) {
        compute(2 * ms);
        {
            gpuprof::scope region("read");
            wait();
        }
        stay(500 * us);
    });
}

void synchronisation()
{
    read_after_each_step([] { OK(cudaStreamSynchronize(stream)); });
    require_finding("synchronisation", 40 * ms, "read");
}

void blocking_copy()
{
    char *on_device = device_memory(64), pageable[64];
    read_after_each_step(
        [&] { OK(cudaMemcpyAsync(pageable, on_device, 64, cudaMemcpyDeviceToHost, stream)); });
    require_finding("blocking-copy", 40 * ms, "read");
}

void late_start()
{
    start();
    run_steps(50, [](int) {
        OK(cudaLaunchHostFunc(
            stream, [](void *) { stay(2 * ms); }, nullptr));
        compute(ms);
    });
    require_finding("late-start", 70 * ms);
}

// In the recordings, a graph leaves 0.1 us between kernels, but 1.4 us before a set. The longer
// kernels hide the time that its launch takes.
void short_operations()
{
    char *memory = device_memory(4);
    cudaStream_t capturing = new_stream();
    cudaGraphExec_t graph = instantiate(capture(capturing, [&] {
        for (int i = 0; i < 500; i++) {
            kernels::empty<<<1, 1, 0, capturing>>>();
            OK(cudaMemsetAsync(memory, 0, 4, capturing));
        }
    }));
    start();
    run_steps(100, [&](int) {
        compute(2 * ms);
        OK(cudaGraphLaunch(graph, stream));
    });
    require_finding("short-operations", 40 * ms);
}

void compute_then(void (*kernel)(uint64_t), int grid)
{
    run_steps(50, [&](int) {
        compute(ms);
        kernel<<<grid, 1, 0, stream>>>(4 * ms);
    });
}

void exposed_communication()
{
    start();
    compute_then(kernels::exchange, blocks);
    require_finding("exposed-communication", 190 * ms, "exchange");
}

void small_grid()
{
    start();
    compute_then(kernels::spin, 1);
    require_finding("small-grid", 150 * ms, "spin");
}

void dominant_kernel()
{
    start();
    compute_then(kernels::stage<4>, blocks);
    require_finding("dominant-kernel", 19 * ms, "stage<4>");
}

void outliers()
{
    start();
    run_steps(30, [](int i) { compute(i == 7 ? 84 * ms : 4 * ms); });
    require_finding("outliers", 70 * ms, "step");
}

void straggling_thread()
{
    start();
    std::vector<std::thread> team;
    for (uint64_t ns : {4 * ms, 16 * ms, 4 * ms})
        team.emplace_back(
            [ns] { run_steps(20, [ns](int) { load_then_compute("solve", ns, 200 * us); }); });
    for (std::thread &member : team)
        member.join();
    require_finding("straggling-thread", 150 * ms);
}

void event_cost()
{
    start();
    for (int i = 0; i < 50000; i++)
        spin_in_region("tiny", stream, 0);
    require_finding("event-cost", 10 * ms);
}

} // namespace

int main(int argc, char **argv)
{
    return run_checks(argc, argv,
                      {{"healthy", healthy},
                       {"starved", starved},
                       {"host-bound", host_bound},
                       {"launch-bound", launch_bound},
                       {"synchronisation", synchronisation},
                       {"blocking-copy", blocking_copy},
                       {"late-start", late_start},
                       {"short-operations", short_operations},
                       {"exposed-communication", exposed_communication},
                       {"small-grid", small_grid},
                       {"dominant-kernel", dominant_kernel},
                       {"outliers", outliers},
                       {"straggling-thread", straggling_thread},
                       {"event-cost", event_cost}});
}
