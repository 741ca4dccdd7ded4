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

// Several flushes pass while the graph runs.
void whole_long()
{
    init_with([](prof_options &options) { options.graphs = PROF_GRAPHS_WHOLE; });
    cudaStream_t stream = new_stream();
    cudaGraphExec_t graph =
        instantiate(capture(stream, [&] { kernels::spin<<<1, 1, 0, stream>>>(500 * ms); }));
    for (int i = 0; i < 2; i++) {
        gpuprof::scope region("step");
        OK(cudaGraphLaunch(graph, stream));
    }
    result totals(prof_read, "step");
    REQUIRE_EQUAL(totals["gpu_ns.count"], 2);
    REQUIRE(totals["gpu_ns.min"] >= 499 * ms && totals["gpu_ns.max"] < 510 * ms);
    require_nothing_lost();
    puts("a read waits for the record of a whole graph of 500 ms");
}

// Whether this CUPTI is one whose ids for graph launches the library distrusts after a restart.
bool restart_spoiled_graphs()
{
    return strstr(prof_sample_detail(result(prof_read_health).child(2)), "13.1 Update 1");
}

template <prof_graph_detail Graphs> void switch_around_replays()
{
    init_with([](prof_options &options) { options.graphs = Graphs; });
    OK(prof_switch_kernels(PROF_OFF));
    cudaStream_t stream = new_stream();
    cudaGraphExec_t executable = instantiate(two_regions(stream, "a", "b"));
    bool spoiled = false;
    for (int round = 0; round < 3; round++) {
        OK(prof_switch_kernels(PROF_ON));
        spoiled = restart_spoiled_graphs();
        replay(executable, stream);
        OK(prof_switch_kernels(PROF_OFF));
        replay(executable, stream);
    }
    bool whole = Graphs == PROF_GRAPHS_WHOLE;
    result totals(prof_read, whole ? "step" : "b");
    REQUIRE_EQUAL(totals["calls"], 6 * replays);
    REQUIRE_EQUAL(result(prof_read_kernels, nullptr)["kernels"],
                  uint64_t(whole ? 1 : 3) * 3 * replays);
    if (spoiled) {
        REQUIRE_EQUAL(totals["gpu_ns.total"], absent);
        puts("with this CUPTI, graphs keep their kernels across switches, and regions their calls");
        return;
    }
    REQUIRE_EQUAL(totals["gpu_ns.count"], 3 * replays);
    REQUIRE(totals["gpu_ns.min"] >= long_ns);
    require_nothing_lost();
    puts("a graph that was made while tracing was off is traced after each switch");
}

constexpr auto switched = switch_around_replays<PROF_GRAPHS_NODES>;
constexpr auto whole_switched = switch_around_replays<PROF_GRAPHS_WHOLE>;

// The driver runs a copy of each of these sizes as two nodes.
void split_copies()
{
    OK(prof_init(nullptr));
    cudaStream_t stream = new_stream();
    char *from = device_memory(512 << 20), *to = device_memory(512 << 20);
    for (size_t bytes : {size_t(100'000'003), size_t(512 << 20)}) {
        cudaGraph_t graph = capture(stream, [&] {
            spin_in_region("compute", stream, short_ns);
            gpuprof::scope region("move");
            OK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
        });
        replay(instantiate(graph), stream);
        result step(prof_read_last, "step"), move(prof_read_last, "move");
        printf("%zu bytes took %lu operations\n", bytes, move["operations"]);
        REQUIRE_EQUAL(move["memcpy_bytes"], bytes);
        REQUIRE_EQUAL(move["gpu_ns"] + result(prof_read_last, "compute")["gpu_ns"], step["gpu_ns"]);
    }
    puts("a copy's region gets both its nodes, and its bytes once");
}

// The two branches have the same edges whichever is captured first.
cudaGraph_t forked(cudaStream_t stream, bool side_first)
{
    static cudaStream_t side = new_stream();
    cudaEvent_t event;
    OK(cudaEventCreate(&event));
    return capture(stream, [&] {
        kernels::empty<<<1, 1, 0, stream>>>();
        OK(cudaEventRecord(event, stream));
        OK(cudaStreamWaitEvent(side, event));
        for (bool on_side : {side_first, !side_first})
            spin_in_region(on_side ? "long" : "short", on_side ? side : stream,
                           on_side ? long_ns : short_ns);
        OK(cudaEventRecord(event, side));
        OK(cudaStreamWaitEvent(stream, event));
        kernels::empty<<<1, 1, 0, stream>>>();
    });
}

void reordered_update()
{
    OK(prof_init(nullptr));
    cudaStream_t stream = new_stream();
    cudaGraphExec_t executable = instantiate(forked(stream, false));
    cudaGraphExecUpdateResultInfo outcome;
    OK(cudaGraphExecUpdate(executable, forked(stream, false), &outcome));
    replay(executable, stream);
    require_replayed("long", replays, long_ns);
    OK(cudaGraphExecUpdate(executable, forked(stream, true), &outcome));
    replay(executable, stream);
    REQUIRE_EQUAL(result(prof_read_last, "long")["gpu_ns"], absent);
    puts("CUPTI announces edges, and an update in another order gives no times");
}

void reattached()
{
    OK(prof_init(nullptr));
    cudaStream_t stream = new_stream();
    cudaGraphExec_t executable = instantiate(two_regions(stream, "a", "b"));
    replay(executable, stream);
    OK(prof_detach());
    replay(executable, stream);
    OK(prof_switch_kernels(PROF_ON));
    replay(executable, stream);
    REQUIRE_EQUAL(result(prof_read_kernels, nullptr)["kernels"], uint64_t{2} * 3 * replays);
    puts("a graph runs after a detach, and is traced again after attaching");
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
                       {"whole-long", whole_long},
                       {"switched", switched},
                       {"whole-switched", whole_switched},
                       {"split-copies", split_copies},
                       {"reordered-update", reordered_update},
                       {"reattached", reattached}});
}
