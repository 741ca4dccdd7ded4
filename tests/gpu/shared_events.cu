// Regions that share events, and that skip the driver's checks while CUPTI vouches for a stream.
#include "reading.cuh"

#include <cuda.h>
#include <thread>

namespace
{

constexpr uint64_t rounds = 200, short_ns = 100 * us, long_ns = 2 * ms;

void start(prof_switch kernels)
{
    init_with([&](prof_options &options) { options.kernels = kernels; });
}

void require_timed(const char *region, uint64_t calls, uint64_t ns)
{
    result totals(prof_read, region);
    REQUIRE_EQUAL(totals["event_ns.count"], calls);
    printf("%s: from %.0f ns; p90 %.0f, p99 %.0f, at most %.0f\n", region,
           double(totals["event_ns.min"]), double(totals["event_ns.p90"]),
           double(totals["event_ns.p99"]), double(totals["event_ns.max"]));
    REQUIRE(totals["event_ns.min"] >= ns - us && totals["event_ns.p99"] < ns + 200 * us);
}

template <prof_switch Kernels> void loop()
{
    start(Kernels);
    cudaStream_t stream = new_stream();
    for (uint64_t i = 0; i < rounds; i++) {
        gpuprof::scope both("both", stream);
        spin_in_region("short", stream, short_ns);
        spin_in_region("long", stream, 4 * short_ns);
    }
    require_timed("short", rounds, short_ns);
    require_timed("long", rounds, 4 * short_ns);
    require_timed("both", rounds, 5 * short_ns);
    require_nothing_lost();
    puts("adjacent and nested regions each get their own time");
}

// Without CUPTI, only the time that the launch or the wait takes keeps the regions apart.
template <prof_switch Kernels> void between()
{
    start(Kernels);
    cudaStream_t stream = new_stream(), slow = new_stream();
    cudaEvent_t done;
    OK(cudaEventCreateWithFlags(&done, cudaEventDisableTiming));
    for (uint64_t i = 0; i < rounds; i++) {
        OK(cudaDeviceSynchronize());
        kernels::spin<<<1, 1, 0, slow>>>(long_ns);
        OK(cudaEventRecord(done, slow));
        spin_in_region("work", stream, short_ns);
        cudaStreamWaitEvent(stream, done);
        spin_in_region("work", stream, short_ns);
        kernels::spin<<<1, 1, 0, stream>>>(long_ns);
        spin_in_region("work", stream, short_ns);
    }
    require_timed("work", 3 * rounds, short_ns);
    puts("a launch or a wait between two regions is in neither");
}

// The events exist already, so they are recorded in the thread's own mode of capture.
template <prof_switch Kernels> void beside_capture()
{
    start(Kernels);
    cudaStream_t stream = new_stream(), other = new_stream();
    for (uint64_t i = 0; i < rounds; i++) {
        spin_in_region("warm", other, short_ns);
        usleep(1);
    }
    OK(prof_flush(nullptr));
    cudaGraph_t graph = capture(stream, [&] {
        kernels::empty<<<1, 1, 0, stream>>>();
        spin_in_region("beside", other, short_ns);
        std::thread([&] {
            for (uint64_t i = 1; i < rounds; i++)
                spin_in_region("beside", other, short_ns);
            OK(prof_flush(nullptr));
        }).join();
    });
    size_t nodes;
    OK(cudaGraphGetNodes(graph, nullptr, &nodes));
    REQUIRE_EQUAL(nodes, 1);
    require_timed("beside", rounds, short_ns);
    puts("events on another stream leave a global capture valid");
}

// The second event is first tried in the wrong context, which the driver must refuse.
void changed_context()
{
    CUcontext other;
    OK(cudaFree(nullptr));
    OK(driver_function<CUresult(CUcontext *, unsigned, CUdevice)>("cuCtxCreate_v2")(&other, 0, 0));
    auto push = driver_function<CUresult(CUcontext)>("cuCtxPushCurrent_v2");
    auto pop = driver_function<CUresult(CUcontext *)>("cuCtxPopCurrent_v2");
    OK(pop(&other));
    for (cudaStream_t stream : {cudaStreamLegacy, new_stream()}) {
        OK(prof_start("work", stream));
        kernels::spin<<<1, 1, 0, stream>>>(long_ns);
        OK(push(other));
        OK(prof_stop());
        OK(pop(&other));
        REQUIRE(result(prof_read_last, "work")["event_ns"] >= long_ns);
    }
    OK(cudaDeviceSynchronize());
    require_nothing_lost();
    puts("a region is timed on its stream though it stops in another context");
}

void released_context()
{
    CUcontext context;
    OK(driver_function<decltype(cuInit)>("cuInit")(0));
    OK(prof_init(nullptr));
    for (int i = 0; i < 3; i++) {
        OK(driver_function<CUresult(CUcontext *, CUdevice)>("cuDevicePrimaryCtxRetain")(&context,
                                                                                        0));
        OK(driver_function<CUresult(CUcontext)>("cuCtxSetCurrent")(context));
        OK(prof_start("before", nullptr));
        OK(prof_stop());
        OK(driver_function<CUresult()>("cuCtxSynchronize")());
        OK(prof_start("across", nullptr));
        OK(driver_function<CUresult(CUdevice)>("cuDevicePrimaryCtxRelease_v2")(0));
        OK(prof_stop());
    }
    REQUIRE_EQUAL(result(prof_read, "before")["event_ns.count"], 3);
    REQUIRE_EQUAL(result(prof_read_health)["lost.events"], 3);
    puts("the last release of a primary context ends its events, as a reset does");
}

constexpr auto traced_loop = loop<PROF_ON>, untraced_loop = loop<PROF_OFF>;
constexpr auto traced_between = between<PROF_ON>, untraced_between = between<PROF_OFF>;
constexpr auto traced_capture = beside_capture<PROF_ON>,
               untraced_capture = beside_capture<PROF_OFF>;

} // namespace

int main(int argc, char **argv)
{
    return run_checks(argc, argv,
                      {{"loop", traced_loop},
                       {"loop-untraced", untraced_loop},
                       {"between", traced_between},
                       {"between-untraced", untraced_between},
                       {"capture", traced_capture},
                       {"capture-untraced", untraced_capture},
                       {"changed-context", changed_context},
                       {"released-context", released_context}});
}
