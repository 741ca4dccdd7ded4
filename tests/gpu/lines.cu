// The source lines of launches, through the real runtime, driver and CUPTI. It is built with -g.
#include "reading.cuh"

#include <map>

namespace
{

std::map<uint64_t, uint64_t> expected; // operations by line

#define FROM_HERE(operations, ...) (expected[__LINE__] += (operations), __VA_ARGS__)

template <typename Number> __global__ void fill(Number *to)
{
    *to = 1;
}

void start()
{
    if (!dlopen("libdw.so.1", RTLD_NOW)) {
        puts("libdw is not installed");
        exit(skipped);
    }
    init_with([](prof_options &options) { options.stacks = PROF_STACKS_NATIVE; });
}

void require_lines()
{
    OK(cudaDeviceSynchronize());
    result table(prof_read_lines, nullptr);
    std::map<uint64_t, uint64_t> found;
    for (size_t i = 0; table.child(i); i++) {
        const prof_sample *row = table.child(i);
        if (!value_of(row, "operations"))
            continue;
        printf("%s:%llu\n", prof_sample_name(row), (unsigned long long)value_of(row, "line"));
        REQUIRE(strstr(prof_sample_name(row), "lines.cu"));
        found[value_of(row, "line")] += value_of(row, "operations");
        for (size_t at = 0; prof_sample_child(row, at); at++)
            REQUIRE(!strstr(prof_sample_name(prof_sample_child(row, at)), "libcu"));
    }
    REQUIRE(found == expected);
    REQUIRE_EQUAL(table["no_line.operations"], 0);
    require_nothing_lost();
    printf("%zu lines have exactly their operations\n", found.size());
}

void launches()
{
    start();
    cudaStream_t stream = new_stream();
    char *memory = device_memory(4096);
    for (int i = 0; i < 100; i++) {
        FROM_HERE(1, (kernels::spin<<<1, 1, 0, stream>>>(us)));
        FROM_HERE(1, (fill<<<1, 1, 0, stream>>>(memory)));
        FROM_HERE(1, cudaMemsetAsync(memory, 0, 4096, stream));
        FROM_HERE(1, cudaMemcpyAsync(memory, memory + 2048, 2048, cudaMemcpyDefault, stream));
    }
    require_lines();
}

void graph()
{
    constexpr int replays = 10;
    start();
    cudaStream_t stream = new_stream();
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    FROM_HERE(replays, (kernels::spin<<<1, 1, 0, stream>>>(us)));
    FROM_HERE(replays, (kernels::empty<<<1, 1, 0, stream>>>()));
    cudaGraph_t captured;
    OK(cudaStreamEndCapture(stream, &captured));
    cudaGraphExec_t executable = instantiate(captured);
    for (int i = 0; i < replays; i++)
        OK(cudaGraphLaunch(executable, stream));
    require_lines();
}

} // namespace

int main(int argc, char **argv)
{
    return run_checks(argc, argv, {{"launches", launches}, {"graph", graph}});
}
