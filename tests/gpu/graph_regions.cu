// Regions inside real CUDA graphs. These also test what the fakes assume of nodes' ids.
#include "reading.cuh"

#include <thread>

namespace
{

constexpr uint64_t replays = 20, short_ns = 100 * us, long_ns = 400 * us;

void require_replayed(const char *region, uint64_t calls, uint64_t ns)
{
    result totals(prof_read, region);
    OK(totals.status);
    REQUIRE_EQUAL(totals["calls"], calls);
    REQUIRE_EQUAL(totals["gpu_ns.count"], calls);
    REQUIRE(totals["gpu_ns.min"] >= ns && totals["gpu_ns.p50"] < ns + 50 * us);
}

cudaGraph_t two_regions(cudaStream_t stream, const char *first, const char *second)
{
    return capture(stream, [&] {
        kernels::empty<<<1, 1, 0, stream>>>();
        spin_in_region(first, stream, short_ns);
        spin_in_region(second, stream, long_ns);
    });
}

void replay(cudaGraphExec_t graph, cudaStream_t stream)
{
    for (uint64_t i = 0; i < replays; i++) {
        gpuprof::scope region("step", stream);
        OK(cudaGraphLaunch(graph, stream));
    }
}

// The nodes are made in another order than they run in, with an empty one and another thread's.
void branches()
{
    OK(prof_init(nullptr));
    cudaStream_t stream = new_stream(), side = new_stream();
    char *memory = device_memory(8192);
    cudaEvent_t fork, join;
    OK(cudaEventCreate(&fork));
    OK(cudaEventCreate(&join));
    cudaGraph_t graph = capture(stream, [&] {
        OK(cudaEventRecord(fork, stream));
        OK(cudaStreamWaitEvent(side, fork));
        spin_in_region("long", stream, long_ns);
        OK(cudaLaunchHostFunc(
            stream, [](void *) {}, nullptr));
        std::thread([&] { spin_in_region("short", side, short_ns); }).join();
        OK(cudaEventRecord(join, side));
        OK(cudaStreamWaitEvent(stream, join));
        gpuprof::scope region("move", stream);
        OK(prof_record_uint("bytes", 4096));
        OK(cudaMemsetAsync(memory, 0, 4096, stream));
        OK(cudaMemcpyAsync(memory + 4096, memory, 4096, cudaMemcpyDefault, stream));
    });
    size_t nodes = 0;
    OK(cudaGraphGetNodes(graph, nullptr, &nodes));
    REQUIRE_EQUAL(nodes, 5);
    cudaGraphExec_t executable = instantiate(graph);
    OK(cudaGraphDestroy(graph));
    replay(executable, stream);
    require_replayed("short", replays, short_ns);
    require_replayed("long", replays, long_ns);
    REQUIRE_EQUAL(result(prof_read, "move")["operations"], 2 * replays);
    REQUIRE_EQUAL(result(prof_read, "move")["bytes.total"], 4096 * replays);
    require_nothing_lost();
    puts("each replay gives each region its own nodes, and the graph has no others");
}

void update()
{
    OK(prof_init(nullptr));
    cudaStream_t stream = new_stream();
    cudaGraph_t clone;
    OK(cudaGraphClone(&clone, two_regions(stream, "a", "b")));
    cudaGraphExec_t executable = instantiate(clone);
    replay(executable, stream);
    cudaGraphExecUpdateResultInfo outcome;
    OK(cudaGraphExecUpdate(executable, two_regions(stream, "c", "d"), &outcome));
    replay(executable, stream);
    OK(cudaGraphExecDestroy(executable));
    for (const char *region : {"a", "c"})
        require_replayed(region, replays, short_ns);
    for (const char *region : {"b", "d"})
        require_replayed(region, replays, long_ns);
    require_nothing_lost();
    puts("a clone keeps its regions, and an update rebinds them");
}

void child()
{
    OK(prof_init(nullptr));
    cudaStream_t stream = new_stream();
    cudaGraph_t graph = two_regions(stream, "a", "b");
    cudaGraphNode_t node;
    OK(cudaGraphAddChildGraphNode(&node, graph, nullptr, 0, two_regions(stream, "c", "d")));
    replay(instantiate(graph), stream);
    require_replayed("a", replays, short_ns);
    require_replayed("b", replays, long_ns);
    REQUIRE_EQUAL(result(prof_read, "step")["kernels"], 6 * replays);
    puts("a child graph's kernels are not taken for its parent's");
}

void recaptures()
{
    OK(prof_init(nullptr));
    cudaStream_t stream = new_stream();
    uint64_t early = 0;
    for (int i = 1; i <= 10000; i++) {
        cudaGraph_t graph = two_regions(stream, "a", "b");
        OK(cudaGraphExecDestroy(instantiate(graph)));
        OK(cudaGraphDestroy(graph));
        early = i == 100 ? result(prof_read_health)["memory.table_bytes"] : early;
    }
    REQUIRE_EQUAL(result(prof_read_health)["memory.table_bytes"], early);
    puts("10,000 recaptures leave nothing behind");
}

void whole()
{
    init_with([](prof_options &options) { options.graphs = PROF_GRAPHS_WHOLE; });
    cudaStream_t stream = new_stream();
    replay(instantiate(two_regions(stream, "a", "b")), stream);
    require_replayed("step", replays, short_ns + long_ns);
    REQUIRE_EQUAL(result(prof_read, "step")["operations"], replays);
    REQUIRE_EQUAL(result(prof_read, "a")["calls"], replays);
    REQUIRE_EQUAL(result(prof_read, "a")["gpu_ns.total"], absent);
    require_nothing_lost();
    puts("one record for each launch of a graph");
}

void switched()
{
    OK(prof_switch_kernels(PROF_OFF));
    cudaStream_t stream = new_stream();
    cudaGraphExec_t executable = instantiate(two_regions(stream, "a", "b"));
    for (int round = 0; round < 3; round++) {
        OK(prof_switch_kernels(PROF_ON));
        replay(executable, stream);
        OK(prof_switch_kernels(PROF_OFF));
        replay(executable, stream);
    }
    result totals(prof_read, "b");
    REQUIRE_EQUAL(totals["calls"], 6 * replays);
    REQUIRE_EQUAL(totals["gpu_ns.count"], 3 * replays);
    REQUIRE(totals["gpu_ns.min"] >= long_ns);
    require_nothing_lost();
    puts("a graph that was made while tracing was off keeps its regions across switches");
}

} // namespace

int main(int argc, char **argv)
{
    return run_checks(argc, argv,
                      {{"branches", branches},
                       {"update", update},
                       {"child", child},
                       {"recaptures", recaptures},
                       {"whole", whole},
                       {"switched", switched}});
}
