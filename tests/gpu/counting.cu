// Hardware counters, measurement and the device sources, for kernels of known cost.
#include "reading.cuh"

#include <atomic>
#include <cmath>
#include <string>
#include <vector>

constexpr size_t bytes = size_t{1} << 30;
constexpr unsigned block = 256, grid = bytes / sizeof(float4) / block;
constexpr int fma_count = 1000, fma_blocks = 4096;

__global__ void copy(const float4 *from, float4 *to)
{
    size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    to[i] = from[i];
}

__global__ void multiply_add(float *out, float a)
{
    float x = a;
#pragma unroll
    for (int i = 0; i < fma_count; i++)
        x = fmaf(x, a, a);
    if (x == 1234.5F)
        *out = x;
}

__global__ void fault(int *nowhere)
{
    *nowhere = 1;
}

namespace
{

constexpr double fmas = double(fma_count) * fma_blocks * block / 32;
float4 *source, *target;

void launch_copy(cudaStream_t stream, unsigned share = 1)
{
    copy<<<grid / share, block, 0, stream>>>(source, target);
}

void launch_arithmetic(cudaStream_t stream)
{
    multiply_add<<<fma_blocks, block, 0, stream>>>(reinterpret_cast<float *>(target), 0.5F);
}

cudaStream_t set_up()
{
    source = reinterpret_cast<float4 *>(device_memory(bytes));
    target = reinterpret_cast<float4 *>(device_memory(bytes));
    OK(cudaMemset(source, 0x5a, bytes));
    launch_copy(nullptr);
    launch_arithmetic(nullptr);
    OK(cudaDeviceSynchronize());
    return new_stream();
}

void require_counters(prof_status status)
{
    if (status != PROF_OK)
        puts(prof_last_error());
    if (status == PROF_ERR_PERMISSION || status == PROF_ERR_BUSY || status == PROF_ERR_UNSUPPORTED)
        _exit(skipped);
    OK(status);
}

template <typename Body> void in_region(const char *name, cudaStream_t stream, Body body)
{
    require_counters(prof_start(name, stream));
    body();
    OK(prof_stop());
}

double real_of(const prof_sample *sample, const char *counter)
{
    double value = NAN;
    prof_counter_double(prof_sample_find(sample, counter), &value);
    return value;
}

double require_near(double got, double known, double tolerance)
{
    printf("%.6g against %.6g\n", got, known);
    REQUIRE(std::fabs(got / known - 1) <= tolerance);
    return got / known;
}

void known_work()
{
    init_with([](prof_options &options) { options.metrics = "Default"; });
    cudaStream_t stream = set_up(), other = new_stream();
    launch_copy(other); // still running when the region starts
    in_region("arithmetic", stream, [&] { launch_arithmetic(stream); });
    in_region("copy", stream, [&] {
        launch_copy(other);
        prof_record_uint("bytes", 2 * bytes);
    });
    in_region("empty", stream, [] {});

    result copied(prof_read, "copy"), computed(prof_read, "arithmetic");
    prof_report(PROF_REPORT_TEXT, stdout);
    double read = require_near(double(copied["dram__bytes_read.sum.total"]), bytes, 0.02);
    double written = require_near(double(copied["dram__bytes_write.sum.total"]), bytes, 0.05);
    double instructions =
        require_near(double(computed["smsp__inst_executed.sum.total"]), fmas, 0.02);
    REQUIRE(computed["dram__bytes_read.sum.total"] < bytes / 100);
    REQUIRE_EQUAL(result(prof_read_last, "empty")["smsp__inst_executed.sum"], 0);
    REQUIRE_EQUAL(copied["disturbed"], 1);
    REQUIRE(strstr(prof_sample_verdict(copied.sample), "memory-bound"));
    REQUIRE(strstr(prof_sample_verdict(computed.sample), "compute-bound"));
    require_nothing_lost();
    printf("read %.3fx, written %.3fx, instructions %.3fx of the known; nothing carries over\n",
           read, written, instructions);
}

void several_passes()
{
    init_with([](prof_options &options) {
        options.metrics = "memory";
        options.metric_regions = "whole, half";
        options.metric_kernels = "multiply_add";
    });
    cudaStream_t stream = set_up();
    uint32_t passes, left;
    require_counters(prof_passes_left("whole", &passes));
    REQUIRE(passes > 1);
    for (uint32_t pass = 1; pass <= 2 * passes; pass++) {
        in_region("around", PROF_NO_STREAM, [&] {
            in_region("whole", stream, [&] { launch_copy(stream); });
            in_region("half", stream, [&] { launch_copy(stream, 2); });
            if (pass > passes)
                launch_arithmetic(stream);
        });
        OK(prof_passes_left("half", &left));
        REQUIRE_EQUAL(left, (passes - pass % passes) % passes);
    }
    for (unsigned share : {1, 2}) {
        result totals(prof_read, share == 1 ? "whole" : "half");
        prof_report(PROF_REPORT_TEXT, stdout);
        REQUIRE_EQUAL(totals["dram__bytes_read.sum.count"], 2);
        require_near(double(totals["dram__bytes_read.sum.min"]) * share, bytes, 0.02);
        require_near(double(totals["l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum.max"]) * 32 *
                         share,
                     bytes, 0.001);
        require_near(double(totals["l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum.min"]) * 32 *
                         share,
                     bytes, 0.001);
    }
    printf("two regions take turns through %u passes, alone and between replayed kernels\n",
           passes);
}

void left_between_passes()
{
    for (int run = 0; run < 3; run++) {
        init_with([](prof_options &options) { options.metrics = "memory"; });
        cudaStream_t stream = set_up();
        uint32_t passes;
        require_counters(prof_passes_left("copy", &passes));
        for (uint32_t pass = 0; pass <= passes; pass++)
            in_region("copy", stream, [&] { launch_copy(stream); });
        REQUIRE_EQUAL(
            result(prof_read, "copy")["l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum.total"],
            bytes / 32);
        if (run == 1)
            OK(cudaDeviceReset());
        if (run < 2)
            OK(prof_shutdown());
    }
    puts("a shutdown, a reset and an exit between two passes do no harm");
}

void by_kernel()
{
    init_with([](prof_options &options) {
        options.metrics = "memory";
        options.metric_kernels = "COPY";
    });
    cudaStream_t stream = set_up();
    launch_copy(stream);
    result kernels(prof_read_kernels, nullptr);
    prof_report(PROF_REPORT_TEXT, stdout);
    if (!value_of(result(prof_read_health).child(3), "on"))
        _exit(skipped);
    REQUIRE_EQUAL(value_of(kernels.child(1), "calls"), 2);
    REQUIRE_EQUAL(value_of(kernels.child(1), "dram__bytes_read.sum.count"), 2);
    require_near(double(value_of(kernels.child(1), "dram__bytes_read.sum.max")), bytes, 0.02);
    REQUIRE_EQUAL(value_of(kernels.child(0), "dram__bytes_read.sum.count"), absent);
    require_nothing_lost();
    puts("only the chosen kernel is replayed, and it counts once a launch");
}

void harmless_counters()
{
    init_with([](prof_options &options) { options.metrics = "default"; });
    for (int round = 0; round < 2; round++) {
        cudaStream_t stream = set_up();
        in_region("work", stream, [&] { launch_copy(stream); });
        capture(stream, [&] { in_region("captured", stream, [&] { launch_copy(stream); }); });
        OK(prof_start("into a capture", PROF_NO_STREAM));
        capture(stream, [] { OK(prof_stop()); });
        OK(cudaDeviceReset());
    }
    REQUIRE_EQUAL(result(prof_read, "work")["dram__bytes_read.sum.count"], 2);
    cudaStream_t stream = set_up();
    OK(prof_start("open at exit", stream));
    puts("counters survive captures, resets and an exit inside a region");
}

prof_measurement measurement_of(prof_work launch)
{
    prof_measurement measurement = {};
    measurement.size = sizeof measurement;
    measurement.launch = launch;
    return measurement;
}

void measure()
{
    set_up();
    prof_measurement overlapping = measurement_of([](prof_stream stream, void *other) {
        kernels::spin<<<1, 1, 0, stream>>>(ms);
        kernels::spin<<<1, 1, 0, static_cast<cudaStream_t>(other)>>>(ms);
        return 0;
    });
    overlapping.context = new_stream();
    overlapping.flush_l2 = 1;
    result timed(prof_measure, &overlapping);
    OK(timed.status);
    double ratio = require_near(double(timed["median_ns"]), ms, 0.02);
    REQUIRE(timed["stable"] == 1 && timed["method"] == PROF_METHOD_KERNELS &&
            timed["throttle_reasons"] != absent);

    prof_measurement counted = measurement_of([](prof_stream stream, void *) {
        launch_copy(stream);
        return int(prof_record_uint("bytes", 2 * bytes));
    });
    counted.metrics = "default memory";
    result copied(prof_measure, &counted);
    require_counters(copied.status);
    require_near(double(copied["dram__bytes_read.sum"]), bytes, 0.02);
    REQUIRE_EQUAL(copied["l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"], bytes / 32);
    double of_peak = real_of(copied.sample, "bandwidth_of_peak");
    require_near(of_peak,
                 real_of(copied.sample, "dram__throughput.avg.pct_of_peak_sustained_elapsed"),
                 0.15);

    for (prof_work broken : {+[](prof_stream, void *) { return kernels::empty<<<1, 5000>>>(), 0; },
                             +[](prof_stream, void *) { return fault<<<1, 1>>>(nullptr), 0; }}) {
        prof_measurement failing = measurement_of(broken);
        REQUIRE_EQUAL(result(prof_measure, &failing).status, PROF_ERR_LAUNCH);
    }
    printf("two overlapping 1 ms kernels take %.3f ms; a copy runs at %.0f%% of peak; broken ones "
           "fail\n",
           ratio, of_peak);
}

void occupancy()
{
    int compared = 0;
    OK(cudaFuncSetAttribute(kernels::spin, cudaFuncAttributeMaxDynamicSharedMemorySize, 90000));
    for (int threads : {32, 96, 200, 640, 1024}) {
        for (int shared : {0, 7000, 20000, 90000}) {
            kernels::spin<<<1, threads, shared>>>(0);
            OK(prof_init(nullptr));
            kernels::spin<<<1, threads, shared>>>(0);
            result table(prof_read_kernels, nullptr);
            int blocks;
            cudaDeviceProp device;
            OK(cudaGetDeviceProperties(&device, 0));
            OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernels::spin, threads,
                                                             shared));
            int warps = blocks * ((threads + 31) / 32);
            require_near(real_of(table.child(0), "occupancy"),
                         3200.0 * warps / device.maxThreadsPerMultiProcessor, 1e-9);
            compared++;
        }
    }
    printf("theoretical occupancy equals CUDA's own for %d shapes\n", compared);
}

void memory()
{
    init_with([](prof_options &options) { options.sample = "memory"; });
    cudaStream_t stream = new_stream();
    char *kept = device_memory(1000), *brief, *managed;
    in_region("allocating", PROF_NO_STREAM, [&] {
        OK(cudaMallocAsync(&brief, 1 << 20, stream));
        OK(cudaMallocManaged(&managed, 5000));
        OK(cudaFreeAsync(brief, stream));
        OK(cudaFree(kept));
    });
    result region(prof_read_last, "allocating");
    REQUIRE_EQUAL(region["device_memory.peak_bytes"], 1000 + (1 << 20) + 5000);
    REQUIRE_EQUAL(region["device_memory.managed_bytes"], 5000);
    REQUIRE_EQUAL(region["device_memory.freed_bytes"], 1000 + (1 << 20));
    REQUIRE_EQUAL(result(prof_read_gauges, "memory", nullptr)["device_memory.held_bytes"], 5000);
    OK(cudaDeviceReset());
    REQUIRE_EQUAL(result(prof_read_gauges, "memory", nullptr)["device_memory.held_bytes"], 0);
    puts("plain, pooled and managed memory, the peak and a reset are all exact");
}

void energy()
{
    cudaStream_t stream = set_up();
    OK(prof_sample_every("nvml", 50));
    usleep(300000);
    result before(prof_read_gauges, "gpu0.*", nullptr);
    REQUIRE_EQUAL(prof_sample_counter_count(before.sample), 9);
    in_region("short", stream, [&] { launch_copy(stream); });
    in_region("long", stream, [&] {
        for (int i = 0; i < 3000; i++)
            launch_copy(stream);
    });
    OK(cudaDeviceSynchronize());
    result after(prof_read_gauges, "gpu0.*", before.sample), region(prof_read_last, "long");
    double joules = real_of(region.sample, "energy_j");
    require_near(joules, real_of(after.sample, "gpu0.energy_j.delta"), 0.1);
    REQUIRE(std::isnan(real_of(result(prof_read_last, "short").sample, "energy_j")));
    printf("a region of %.1f s took %.0f J; NVML then showed %.0f W and %.0f%% busy\n",
           double(region["gpu_span_ns"]) / 1e9, joules, real_of(after.sample, "gpu0.power_w"),
           real_of(after.sample, "gpu0.utilization"));
}

void pm_sampling()
{
    static std::atomic<uint64_t> ticks, bytes_read;
    cudaStream_t stream = set_up();
    OK(prof_subscribe(
        [](const prof_sample *tick, void *) {
            uint64_t read = value_of(tick, "gpu0.dram__bytes_read.sum");
            ticks += read != absent;
            bytes_read += read != absent ? read : 0;
        },
        nullptr));
    OK(prof_sample_every("pm", 1));
    for (int waited = 0; waited < 500 && !ticks; waited++)
        usleep(10000);
    prof_report(PROF_REPORT_TEXT, stdout);
    if (strstr(prof_sample_detail(result(prof_read_health).child(3)), "permission"))
        _exit(skipped);
    for (int i = 0; i < 500; i++)
        launch_copy(stream);
    OK(cudaDeviceSynchronize());
    usleep(100000);
    require_nothing_lost();
    double ratio = require_near(double(bytes_read), 500.0 * bytes, 0.02);
    printf("%lu ticks, one a millisecond, add up to %.3fx the known traffic\n", ticks.load(),
           ratio);
}

// The same kernels twice: alone for ncu, and with the library's counters.
void for_ncu()
{
    cudaStream_t stream = set_up();
    launch_copy(stream);
    launch_arithmetic(stream);
    OK(cudaDeviceSynchronize());
}

void against_ncu()
{
    const char *metrics[] = {"smsp__inst_executed.sum", "dram__bytes_read.sum",
                             "dram__bytes_write.sum", "lts__t_sectors.sum"};
    std::string command = "ncu --clock-control none --cache-control none --csv --print-units base "
                          "-s 2 -c 1 --metrics ";
    for (const char *metric : metrics)
        command += std::string(metric) + (metric == metrics[3] ? "" : ",");
    std::vector<double> theirs(std::size(metrics));
    char line[4096], program[4096] = "";
    REQUIRE(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    FILE *ncu = popen((command + " '" + program + "' plain-kernels").c_str(), "r");
    while (fgets(line, sizeof line, ncu)) {
        fputs(line, stdout);
        for (size_t i = 0; i < theirs.size(); i++)
            for (const char *at =
                     strstr(line, metrics[i])
                         ? strstr(strstr(line, metrics[i]) + strlen(metrics[i]) + 3, ",\"")
                         : nullptr;
                 at && *at; at++)
                theirs[i] = isdigit(*at) ? 10 * theirs[i] + (*at - '0') : theirs[i];
    }
    if (pclose(ncu) != 0) {
        puts("ncu is not installed, or cannot read counters");
        _exit(skipped);
    }

    init_with([](prof_options &options) { options.metrics = "default"; });
    cudaStream_t stream = set_up();
    in_region("copy", stream, [&] { launch_copy(stream); });
    result ours(prof_read_last, "copy");
    double worst = 0;
    for (size_t i = 0; i < theirs.size(); i++)
        worst = std::fmax(worst,
                          std::fabs(require_near(double(ours[metrics[i]]), theirs[i], 0.02) - 1));
    printf("the default preset's %zu counts are within %.2f%% of ncu's\n", theirs.size(),
           100 * worst);
}

} // namespace

int main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "plain-kernels")) {
        for_ncu();
        return 0;
    }
    return run_checks(argc, argv,
                      {{"known-work", known_work},
                       {"against-ncu", against_ncu},
                       {"several-passes", several_passes},
                       {"left-between-passes", left_between_passes},
                       {"by-kernel", by_kernel},
                       {"harmless", harmless_counters},
                       {"measure", measure},
                       {"occupancy", occupancy},
                       {"memory", memory},
                       {"energy", energy},
                       {"pm-sampling", pm_sampling}});
}
