// Checks what CUPTI's Range Profiler and PM sampling do on a real GPU, without libgpuprof.
//
// Usage: counter_contract CHECK [DIR]
// Exits 0 (pass), 1 (fail) or 77 (skip); the last line printed is the finding. Given DIR, `range`
// and `pm` save the recordings that test_hardware_counters.c reads.
#include <cuda_runtime.h>
#include <cupti.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <fstream>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

using std::string;
using Bytes = std::vector<uint8_t>;
using Metrics = std::vector<const char *>;
using Work = std::function<void()>;

#define OF_ELAPSED ".avg.pct_of_peak_sustained_elapsed"
#define OF_ACTIVE ".avg.pct_of_peak_sustained_active"

// clang-format off
static const Metrics range_preset = {
    "gpu__time_duration.sum", "sm__cycles_elapsed.max", "gpc__cycles_elapsed.avg.per_second",
    "sm__cycles_active" OF_ELAPSED, "sm__warps_active" OF_ACTIVE, "smsp__inst_executed.sum",
    "sm__inst_executed.avg.per_cycle_active", "smsp__issue_active" OF_ACTIVE,
    "sm__pipe_tensor_cycles_active" OF_ELAPSED, "dram__bytes_read.sum", "dram__bytes_write.sum",
    "dram__throughput" OF_ELAPSED, "lts__t_sectors.sum", "l1tex__t_sector_hit_rate.pct"};
static const Metrics multi_pass_set = {
    "gpu__time_duration.sum", "sm__throughput" OF_ELAPSED, "dram__throughput" OF_ELAPSED,
    "dram__bytes_read.sum", "dram__bytes_write.sum", "sm__warps_active" OF_ACTIVE,
    "lts__t_sector_hit_rate.pct", "smsp__inst_executed.sum"};
static const Metrics pm_preset = {
    "gpu__time_duration.sum", "gr__cycles_active" OF_ELAPSED, "sm__cycles_active" OF_ELAPSED,
    "sm__warps_active_realtime" OF_ELAPSED, "sm__inst_executed_realtime.avg.per_cycle_active",
    "sm__pipe_tensor_cycles_active_realtime" OF_ELAPSED, "dram__bytes_read.sum",
    "dram__bytes_write.sum", "dram__throughput" OF_ELAPSED, "pcie__read_bytes.sum",
    "pcie__write_bytes.sum", "nvlrx__bytes.sum", "nvltx__bytes.sum",
    "gpc__cycles_elapsed.avg.per_second"};
// clang-format on

constexpr size_t buffer_bytes = size_t{1} << 30;
constexpr double tolerance = 0.1; // An L2 of dirty lines can be written back on either side.
constexpr size_t recording_bytes = 200 << 10;
constexpr unsigned time_limit_s = 45;

// Errors and logging

enum Status {
    PASS = 0,
    FAIL = 1,
    SKIP = 77
};

struct Finding {
    Status status;
    string text;
};

struct CuptiError {
    CUptiResult code;
    string text;
};

__attribute__((format(printf, 1, 2))) static string format(const char *pattern, ...)
{
    char text[256];
    va_list args;
    va_start(args, pattern);
    vsnprintf(text, sizeof text, pattern, args);
    va_end(args);
    return text;
}

static int64_t now_ns(clockid_t clock)
{
    timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void require_cuda(cudaError_t code, const char *call)
{
    if (code != cudaSuccess)
        throw Finding{FAIL, format("%s: %d %s", call, code, cudaGetErrorName(code))};
}

static void require_cupti(CUptiResult code, const char *call)
{
    if (code == CUPTI_SUCCESS)
        return;
    const char *name = "?";
    cuptiGetResultString(code, &name);
    string text = format("%s: %d %s", call, code, name);
    puts(text.c_str());
    throw CuptiError{code, text};
}

static CUptiResult timed(const char *name, const std::function<CUptiResult()> &call)
{
    printf("%-46s", name); // Printed first, so that a crash or a hang shows where it happened.
    int64_t start = now_ns(CLOCK_MONOTONIC);
    CUptiResult code = call();
    printf(" -> %d, %.3f ms\n", code, double(now_ns(CLOCK_MONOTONIC) - start) / 1e6);
    return code;
}

#define CUDA(fn, ...) require_cuda(fn(__VA_ARGS__), #fn)
#define CUPTI(fn, ...) require_cupti(timed(#fn, [&] { return fn(__VA_ARGS__); }), #fn)
#define CUPTI_QUIET(fn, ...) require_cupti(fn(__VA_ARGS__), #fn)
// Every parameter struct opens with its size and a private pointer; the rest are given in order.
#define PARAMS(type, ...) make_params<type>(type##_STRUCT_SIZE, __VA_ARGS__)

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
template <class Params, class... Fields> static Params make_params(size_t size, Fields... fields)
{
    return Params{size, nullptr, fields...};
}
#pragma GCC diagnostic pop

// Work of known traffic

__device__ uint64_t stamped_ns;

__global__ void copy_buffer(uint4 *to, const uint4 *from)
{
    size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
    to[i] = from[i];
}

__global__ void fill_buffer(uint4 *to)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = make_uint4(i, ~i, i * 2654435761u, i * 40503u);
}

__global__ void stamp_global_timer()
{
    uint64_t ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    stamped_ns = ns;
}

constexpr unsigned threads = 256, blocks = buffer_bytes / sizeof(uint4) / threads;
static uint4 *source, *destination;
static int copies_launched;

static void launch_copies(int count)
{
    for (int i = 0; i < count; i++, copies_launched++)
        copy_buffer<<<blocks, threads>>>(destination, source);
    require_cuda(cudaGetLastError(), "launch");
}

static void copy_burst()
{
    launch_copies(8);
}

static void prepare_gpu()
{
    int count = 0;
    cudaError_t code = cudaGetDeviceCount(&count);
    if (code != cudaSuccess || count == 0)
        throw Finding{SKIP, format("no GPU: %s", cudaGetErrorName(code))};
    CUDA(cudaMalloc, &source, buffer_bytes);
    CUDA(cudaMalloc, &destination, buffer_bytes);
    // Kernels load on first launch, which must not fall inside a measurement.
    fill_buffer<<<blocks, threads>>>(source);
    stamp_global_timer<<<1, 1>>>();
    launch_copies(1);
    require_cuda(cudaDeviceSynchronize(), "warm-up");
}

// Looked up at run time, so that the program still starts, and skips, where there is no driver.
static CUcontext current_context()
{
    void *symbol = nullptr;
    CUDA(cudaGetDriverEntryPointByVersion, "cuCtxGetCurrent", &symbol, 12000, cudaEnableDefault);
    CUcontext context = nullptr;
    if (!symbol || reinterpret_cast<decltype(&cuCtxGetCurrent)>(symbol)(&context) || !context)
        throw Finding{FAIL, "cuCtxGetCurrent gave no context"};
    return context;
}

// Readings

// One range or one sample.
struct Reading {
    string name;
    std::map<string, double> values;
    uint64_t start_ns = 0, end_ns = 0;

    double read() const { return values.at("dram__bytes_read.sum"); }
    double written() const { return values.at("dram__bytes_write.sum"); }
};
using Readings = std::vector<Reading>;

// Measured DRAM bytes as a multiple of the known bytes.
struct Traffic {
    double read = 0, written = 0;

    Traffic(const Readings &readings, int copies)
    {
        for (const Reading &reading : readings) {
            read += reading.read() / buffer_bytes / copies;
            written += reading.written() / buffer_bytes / copies;
        }
        printf("%zu readings, %d copies: %s\n", readings.size(), copies, text().c_str());
    }
    bool right() const { return fabs(read - 1) < tolerance && fabs(written - 1) < tolerance; }
    string text() const { return format("read %.3fx, written %.3fx", read, written); }
};

static Readings named(const Readings &readings, const string &name)
{
    Readings found;
    for (const Reading &reading : readings)
        if (reading.name == name)
            found.push_back(reading);
    return found;
}

static void print_values(const Reading &reading)
{
    for (const auto &[metric, value] : reading.values)
        printf("  %s  %s  %.6g\n", reading.name.c_str(), metric.c_str(), value);
}

static void save(const string &stem, const Bytes &image, const Readings &readings)
{
    std::ofstream raw(stem + ".image", std::ios::binary), table(stem + ".tsv");
    raw.write(reinterpret_cast<const char *>(image.data()), std::streamsize(image.size()));
    for (const Reading &reading : readings)
        for (const auto &[metric, value] : reading.values)
            table << reading.name << '\t' << metric << format("\t%.17g\n", value);
    if (!raw.flush() || !table.flush())
        throw Finding{FAIL, "cannot write " + stem + ".*"};
    printf("saved %s.image: %zu bytes, %zu readings\n", stem.c_str(), image.size(),
           readings.size());
}

// The two profilers

static const char *initialize_profiler()
{
    CUpti_Profiler_Initialize_Params init{CUpti_Profiler_Initialize_Params_STRUCT_SIZE, nullptr};
    CUPTI(cuptiProfilerInitialize, &init);
    auto chip = PARAMS(CUpti_Device_GetChipName_Params, size_t{0});
    CUPTI(cuptiDeviceGetChipName, &chip);
    printf("chip %s\n", chip.pChipName);
    return chip.pChipName;
}

// Built from the chip's name alone, as it is on a machine without a GPU. The host object is left
// to process exit because it has to outlive whatever was configured from it.
struct Config {
    Metrics metrics;
    CUpti_Profiler_Host_Object *host;
    Bytes image;
    size_t passes;

    Config(CUpti_ProfilerType type, const Metrics &names) : metrics(names)
    {
        static const string chip = initialize_profiler();
        auto init = PARAMS(CUpti_Profiler_Host_Initialize_Params, type, chip.c_str());
        CUPTI(cuptiProfilerHostInitialize, &init);
        host = init.pHostObject;
        auto add = PARAMS(CUpti_Profiler_Host_ConfigAddMetrics_Params, host, metrics.data(),
                          metrics.size());
        CUPTI(cuptiProfilerHostConfigAddMetrics, &add);
        auto size = PARAMS(CUpti_Profiler_Host_GetConfigImageSize_Params, host);
        CUPTI(cuptiProfilerHostGetConfigImageSize, &size);
        image.resize(size.configImageSize);
        auto get =
            PARAMS(CUpti_Profiler_Host_GetConfigImage_Params, host, image.size(), image.data());
        CUPTI(cuptiProfilerHostGetConfigImage, &get);
        auto count = PARAMS(CUpti_Profiler_Host_GetNumOfPasses_Params, image.size(), image.data());
        CUPTI(cuptiProfilerHostGetNumOfPasses, &count);
        passes = count.numOfPasses;
        printf("%zu metrics in %zu passes\n", metrics.size(), passes);
    }

    Reading evaluate(const Bytes &data, size_t index, const string &name)
    {
        std::vector<double> values(metrics.size());
        auto params = PARAMS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, host, data.data(),
                             data.size(), index, metrics.data(), metrics.size(), values.data());
        CUPTI_QUIET(cuptiProfilerHostEvaluateToGpuValues, &params);
        Reading reading{name, {}};
        for (size_t i = 0; i < metrics.size(); i++)
            reading.values[metrics[i]] = values[i];
        return reading;
    }
};

struct Disable {
    void operator()(CUpti_RangeProfiler_Object *object) const
    {
        auto params = PARAMS(CUpti_RangeProfiler_Disable_Params, object);
        timed("cuptiRangeProfilerDisable", [&] { return cuptiRangeProfilerDisable(&params); });
    }
    void operator()(CUpti_PmSampling_Object *object) const
    {
        auto params = PARAMS(CUpti_PmSampling_Disable_Params, object);
        timed("cuptiPmSamplingDisable", [&] { return cuptiPmSamplingDisable(&params); });
    }
};

struct RangeProfiler {
    Config config;
    Bytes data;
    std::unique_ptr<CUpti_RangeProfiler_Object, Disable> object;

    RangeProfiler(const Metrics &metrics, uint32_t max_ranges,
                  CUpti_ProfilerRange mode = CUPTI_UserRange,
                  CUpti_ProfilerReplayMode replay = CUPTI_UserReplay)
        : config(CUPTI_PROFILER_TYPE_RANGE_PROFILER, metrics)
    {
        auto enable = PARAMS(CUpti_RangeProfiler_Enable_Params, current_context());
        CUPTI(cuptiRangeProfilerEnable, &enable);
        object.reset(enable.pRangeProfilerObject);
        auto size = PARAMS(CUpti_RangeProfiler_GetCounterDataSize_Params, object.get(),
                           config.metrics.data(), config.metrics.size());
        size.maxNumOfRanges = size.maxNumRangeTreeNodes = max_ranges;
        CUPTI(cuptiRangeProfilerGetCounterDataSize, &size);
        data.resize(size.counterDataSize);
        clear();
        auto set = PARAMS(CUpti_RangeProfiler_SetConfig_Params, object.get(), config.image.size(),
                          config.image.data(), data.size(), data.data(), mode, replay);
        set.maxRangesPerPass = max_ranges;
        set.numNestingLevels = set.minNestingLevel = set.targetNestingLevel = 1;
        CUPTI(cuptiRangeProfilerSetConfig, &set);
    }

    void clear()
    {
        auto params = PARAMS(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, object.get(),
                             data.size(), data.data());
        CUPTI(cuptiRangeProfilerCounterDataImageInitialize, &params);
    }

    // Returns whether that was the last pass.
    bool pass(const Work &work)
    {
        auto start = PARAMS(CUpti_RangeProfiler_Start_Params, object.get());
        CUPTI(cuptiRangeProfilerStart, &start);
        work();
        auto stop = PARAMS(CUpti_RangeProfiler_Stop_Params, object.get());
        CUPTI(cuptiRangeProfilerStop, &stop);
        printf("pass index %zu, all submitted %d\n", stop.passIndex, stop.isAllPassSubmitted);
        return stop.isAllPassSubmitted;
    }

    // Does not wait for the work: a range has to cover its launches without that.
    void range(const char *name, const Work &work)
    {
        auto push = PARAMS(CUpti_RangeProfiler_PushRange_Params, object.get(), name);
        CUPTI(cuptiRangeProfilerPushRange, &push);
        work();
        auto pop = PARAMS(CUpti_RangeProfiler_PopRange_Params, object.get());
        CUPTI(cuptiRangeProfilerPopRange, &pop);
    }

    Readings decode()
    {
        auto decoded = PARAMS(CUpti_RangeProfiler_DecodeData_Params, object.get());
        CUPTI(cuptiRangeProfilerDecodeData, &decoded);
        auto info = PARAMS(CUpti_RangeProfiler_GetCounterDataInfo_Params, data.data(), data.size());
        CUPTI(cuptiRangeProfilerGetCounterDataInfo, &info);
        printf("%zu ranges, %zu dropped\n", info.numTotalRanges, decoded.numOfRangeDropped);
        Readings readings;
        for (size_t i = 0; i < info.numTotalRanges; i++) {
            auto name = PARAMS(CUpti_RangeProfiler_CounterData_GetRangeInfo_Params, data.data(),
                               data.size(), i, "/");
            CUPTI_QUIET(cuptiRangeProfilerCounterDataGetRangeInfo, &name);
            readings.push_back(config.evaluate(data, i, name.rangeName));
            print_values(readings.back());
        }
        return readings;
    }

    Traffic measure(const Work &work)
    {
        int before = copies_launched;
        pass([&] { range("copy", work); });
        return Traffic(decode(), copies_launched - before);
    }
};

struct PmSampler {
    Config config{CUPTI_PROFILER_TYPE_PM_SAMPLING, pm_preset};
    Bytes data;
    std::unique_ptr<CUpti_PmSampling_Object, Disable> object;

    explicit PmSampler(unsigned interval_us = 500, size_t max_bytes = 128 << 20)
    {
        auto enable = PARAMS(CUpti_PmSampling_Enable_Params, size_t{0});
        CUPTI(cuptiPmSamplingEnable, &enable);
        object.reset(enable.pPmSamplingObject);
        auto set = PARAMS(CUpti_PmSampling_SetConfig_Params, object.get(), config.image.size(),
                          config.image.data());
        set.hardwareBufferSize = 128 << 20;
        set.samplingInterval = interval_us * 1000ULL;
        set.triggerMode = CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL;
        CUPTI(cuptiPmSamplingSetConfig, &set);
        auto size = PARAMS(CUpti_PmSampling_GetCounterDataSize_Params, object.get(),
                           config.metrics.data(), config.metrics.size(), uint32_t{4096});
        for (;;) {
            CUPTI(cuptiPmSamplingGetCounterDataSize, &size);
            printf("%u samples take %zu bytes\n", size.maxSamples, size.counterDataSize);
            if (size.counterDataSize <= max_bytes || size.maxSamples == 2)
                break;
            size.maxSamples =
                std::max<size_t>(2, size.maxSamples * max_bytes / size.counterDataSize);
        }
        data.resize(size.counterDataSize);
        auto init = PARAMS(CUpti_PmSampling_CounterDataImage_Initialize_Params, object.get(),
                           data.size(), data.data());
        CUPTI(cuptiPmSamplingCounterDataImageInitialize, &init);
    }

    // The pauses keep the work out of the first and last samples, which are partial.
    Readings sample(const Work &work)
    {
        constexpr unsigned pause_us = 8000;
        auto start = PARAMS(CUpti_PmSampling_Start_Params, object.get());
        CUPTI(cuptiPmSamplingStart, &start);
        usleep(pause_us);
        work();
        require_cuda(cudaDeviceSynchronize(), "sampled work");
        usleep(pause_us);
        auto stop = PARAMS(CUpti_PmSampling_Stop_Params, object.get());
        CUPTI(cuptiPmSamplingStop, &stop);
        return decode();
    }

    Readings decode()
    {
        auto decoded =
            PARAMS(CUpti_PmSampling_DecodeData_Params, object.get(), data.data(), data.size());
        CUPTI(cuptiPmSamplingDecodeData, &decoded);
        auto info = PARAMS(CUpti_PmSampling_GetCounterDataInfo_Params, data.data(), data.size());
        CUPTI(cuptiPmSamplingGetCounterDataInfo, &info);
        printf("%zu samples, %zu populated, %zu completed; stop reason %d, overflow %d\n",
               info.numTotalSamples, info.numPopulatedSamples, info.numCompletedSamples,
               decoded.decodeStopReason, decoded.overflow);
        Readings readings;
        // With CUPTI 13.0 the samples are right though none is counted as completed.
        for (size_t i = 0; i < info.numPopulatedSamples; i++) {
            auto times = PARAMS(CUpti_PmSampling_CounterData_GetSampleInfo_Params, object.get(),
                                data.data(), data.size(), i);
            CUPTI_QUIET(cuptiPmSamplingCounterDataGetSampleInfo, &times);
            Reading reading = config.evaluate(data, i, std::to_string(i));
            reading.start_ns = times.startTimestamp;
            reading.end_ns = times.endTimestamp;
            if (i < 32)
                printf("  %zu  %lu..%lu  read %.4g  written %.4g\n", i, reading.start_ns,
                       reading.end_ns, reading.read(), reading.written());
            readings.push_back(reading);
        }
        return readings;
    }
};

// The first sample has no trigger before it, so what it covers is undefined.
static Readings after_first(const Readings &samples)
{
    return Readings(samples.begin() + !samples.empty(), samples.end());
}

static Traffic measure_range(const Work &work)
{
    return RangeProfiler(range_preset, 2).measure(work);
}

static Traffic measure_pm(const Work &work)
{
    int before = copies_launched;
    Readings samples = after_first(PmSampler().sample(work));
    return Traffic(samples, copies_launched - before);
}

// Activity tracing

static std::mutex spans_mutex;
static std::vector<std::pair<int64_t, int64_t>> copy_spans;
static std::atomic<int> launch_callbacks;

static void CUPTIAPI on_driver_call(void *, CUpti_CallbackDomain domain, CUpti_CallbackId,
                                    const void *data)
{
    auto *call = static_cast<const CUpti_CallbackData *>(data);
    if (domain == CUPTI_CB_DOMAIN_DRIVER_API && call->callbackSite == CUPTI_API_ENTER &&
        strstr(call->functionName, "cuLaunchKernel"))
        launch_callbacks++;
}

static void CUPTIAPI on_buffer_request(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *size = 1 << 20;
    *buffer = static_cast<uint8_t *>(malloc(*size));
    *max_records = 0;
}

static void CUPTIAPI on_buffer_complete(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t used)
{
    std::lock_guard<std::mutex> lock(spans_mutex);
    CUpti_Activity *record = nullptr;
    while (cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS) {
        if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            continue;
        auto *kernel = reinterpret_cast<CUpti_ActivityKernel9 *>(record); // Later ones extend it.
        const char *name = kernel->name ? kernel->name : "(unnamed)";
        if (strstr(name, "copy_buffer"))
            copy_spans.emplace_back(int64_t(kernel->start), int64_t(kernel->end));
        else
            printf("foreign kernel %s, correlation %u\n", name, kernel->correlationId);
    }
    free(buffer);
}

// Returns "valid records/launches" for the copies that the work launches.
static string trace(const Work &work)
{
    constexpr int64_t slack_ns = 10000000; // GPU times are only interpolated onto the host clock.
    int before = copies_launched;
    int64_t start = now_ns(CLOCK_REALTIME);
    work();
    require_cuda(cudaDeviceSynchronize(), "traced work");
    int64_t end = now_ns(CLOCK_REALTIME);
    CUPTI(cuptiActivityFlushAll, CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);

    std::lock_guard<std::mutex> lock(spans_mutex);
    int valid = 0;
    for (auto [from, to] : std::exchange(copy_spans, {})) {
        valid += start - slack_ns < from && from < to && to < end + slack_ns;
        printf("  copy at %+.3f ms for %.3f ms\n", double(from - start) / 1e6,
               double(to - from) / 1e6);
    }
    printf("%d launch callbacks\n", launch_callbacks.exchange(0));
    return format("%d/%d", valid, copies_launched - before);
}

// Checks

// A measurement whose failure is itself a finding.
struct Attempt {
    string verdict = "not tried";
    std::optional<CuptiError> error;

    void run(const std::function<Traffic(const Work &)> &measure, const Work &work)
    {
        try {
            verdict = measure(work).right() ? "right" : "wrong";
        } catch (const CuptiError &refusal) {
            verdict = format("error %d", refusal.code);
            error = refusal;
        }
    }
};

static Finding check_range(const char *dir)
{
    RangeProfiler profiler(range_preset, 3);
    bool one_pass = profiler.pass([&] {
        profiler.range("copy", [] { launch_copies(1); });
        profiler.range("empty", [] {});
    });
    Readings readings = profiler.decode(), empty = named(readings, "empty");
    if (dir)
        save(string(dir) + "/range", profiler.data, readings);
    Traffic first(named(readings, "copy"), 1);

    // Another amount of traffic, so that stale values cannot pass.
    profiler.clear();
    Traffic second = profiler.measure([] { launch_copies(2); });

    string carried =
        empty.empty() ? "absent" : format("%.3g MB", (empty[0].read() + empty[0].written()) / 1e6);
    return {one_pass && first.right() && second.right() ? PASS : FAIL,
            format("%s; empty range %s; second cycle %s%s", first.text().c_str(), carried.c_str(),
                   second.right() ? "right" : "wrong", one_pass ? "" : "; not one pass")};
}

static Finding check_range_passes(const char *)
{
    RangeProfiler profiler(multi_pass_set, 2);
    size_t runs = 1;
    while (!profiler.pass([&] { profiler.range("copy", [] { launch_copies(1); }); }))
        if (++runs > 4 * profiler.config.passes)
            return {FAIL, format("passes still remain after %zu runs", runs - 1)};
    Readings readings = profiler.decode();
    Traffic traffic(readings, 1);
    int missing = 0;
    for (const Reading &reading : readings)
        for (const auto &entry : reading.values)
            missing += !std::isfinite(entry.second);
    return {runs > 1 && traffic.right() && !missing ? PASS : FAIL,
            format("%zu runs for %zu planned passes; %s; %d values missing", runs,
                   profiler.config.passes, traffic.text().c_str(), missing)};
}

static Finding check_range_auto(const char *)
{
    Finding finding{PASS, ""};
    for (auto replay : {CUPTI_KernelReplay, CUPTI_UserReplay}) {
        RangeProfiler profiler(range_preset, 8, CUPTI_AutoRange, replay);
        profiler.pass([] {
            fill_buffer<<<blocks, threads>>>(destination);
            launch_copies(1);
            stamp_global_timer<<<1, 1>>>();
            require_cuda(cudaDeviceSynchronize(), "auto-ranged work");
        });
        Readings readings = profiler.decode();
        bool right = readings.size() == 3 && Traffic({readings[1]}, 1).right();
        if (!right)
            finding.status = FAIL;
        finding.text += replay == CUPTI_KernelReplay ? "kernel replay" : "; user replay";
        finding.text += format(": %zu ranges%s", readings.size(), right ? "" : ", wrong");
        for (const Reading &reading : readings)
            finding.text += format(" \"%.12s\"", reading.name.c_str());
    }
    return finding;
}

// Names the clock whose reading at the launch lies nearest the end of the first busy sample.
static string nearest_clock(const Readings &samples, const std::map<string, int64_t> &at_launch)
{
    auto busy = std::find_if(samples.begin(), samples.end(),
                             [](const Reading &sample) { return sample.read() > 16e6; });
    if (busy == samples.end())
        return "unknown";
    print_values(*busy);
    std::map<double, string> by_distance;
    for (const auto &[clock, ns] : at_launch) {
        double ms = double(static_cast<int64_t>(busy->end_ns) - ns) / 1e6;
        printf("first busy sample ends %+.3f ms after the launch on %s\n", ms, clock.c_str());
        by_distance[fabs(ms)] = format("%s %+.3g ms", clock.c_str(), ms);
    }
    return by_distance.begin()->second;
}

static Finding check_pm(const char *dir)
{
    std::map<string, int64_t> at_launch;
    int before = copies_launched;
    Readings samples = after_first(PmSampler().sample([&] {
        at_launch = {{"CLOCK_REALTIME", now_ns(CLOCK_REALTIME)},
                     {"CLOCK_MONOTONIC", now_ns(CLOCK_MONOTONIC)},
                     {"CLOCK_MONOTONIC_RAW", now_ns(CLOCK_MONOTONIC_RAW)}};
        stamp_global_timer<<<1, 1>>>();
        copy_burst();
    }));
    CUDA(cudaMemcpyFromSymbol, &at_launch["globaltimer"], stamped_ns, sizeof(int64_t));
    Traffic traffic(samples, copies_launched - before);
    string clock = nearest_clock(samples, at_launch);

    if (dir) {
        // A sample takes tens of KiB, so the recording is a separate, coarser run.
        PmSampler coarse(4000, recording_bytes);
        Readings recorded = coarse.sample(copy_burst);
        save(string(dir) + "/pm", coarse.data, recorded);
    }
    return {traffic.right() ? PASS : FAIL,
            format("%zu samples; %s; nearest clock %s", samples.size(), traffic.text().c_str(),
                   clock.c_str())};
}

template <Traffic (*measure)(const Work &)> static Finding check_with_tracing(const char *)
{
    CUpti_SubscriberHandle subscriber;
    CUPTI(cuptiSubscribe, &subscriber, on_driver_call, nullptr);
    CUPTI(cuptiEnableDomain, 1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API);
    CUPTI(cuptiActivityRegisterCallbacks, on_buffer_request, on_buffer_complete);
    CUPTI(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);

    Attempt counters;
    string before = trace(copy_burst);
    string during = trace([&] { counters.run(measure, copy_burst); });
    string after = trace(copy_burst);

    CUPTI(cuptiActivityDisable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    CUPTI(cuptiUnsubscribe, subscriber);
    // Tracing is to blame only if the counters work without it.
    if (counters.verdict != "right" && !measure(copy_burst).right())
        return {FAIL, "counters are wrong even without tracing"};
    return {PASS, format("counters %s; valid kernel records %s before, %s during, %s after",
                         counters.verdict.c_str(), before.c_str(), during.c_str(), after.c_str())};
}

static Finding check_range_with_pm(const char *)
{
    Attempt outer_pm, inner_range, outer_range, inner_pm;
    bool pm_started = false;
    outer_pm.run(measure_pm, [&] {
        pm_started = true;
        inner_range.run(measure_range, copy_burst);
        copy_burst();
    });
    if (!pm_started)
        throw *outer_pm.error; // Refused on its own, which says nothing about sharing.
    outer_range.run(measure_range, [&] {
        inner_pm.run(measure_pm, copy_burst);
        copy_burst();
    });
    return {PASS, format("PM first: PM %s, range %s; range first: range %s, PM %s",
                         outer_pm.verdict.c_str(), inner_range.verdict.c_str(),
                         outer_range.verdict.c_str(), inner_pm.verdict.c_str())};
}

using Check = Finding (*)(const char *dir);

static Finding run(Check check, const char *dir)
{
    try {
        prepare_gpu();
        return check(dir);
    } catch (const Finding &finding) {
        return finding;
    } catch (const CuptiError &error) {
        if (error.code == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES ||
            error.code == CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES)
            return {SKIP, "counters denied: " + error.text};
        if (error.code == CUPTI_ERROR_HARDWARE_BUSY)
            return {SKIP, "counters busy: " + error.text};
        return {FAIL, error.text};
    }
}

static void on_timeout(int)
{
    static const char message[] = "\ntimed out\n";
    [[maybe_unused]] ssize_t written = write(STDOUT_FILENO, message, sizeof message - 1);
    _exit(FAIL);
}

int main(int argc, char **argv)
{
    const std::map<string, Check> checks = {
        {"range", check_range},
        {"range-passes", check_range_passes},
        {"range-auto", check_range_auto},
        {"pm", check_pm},
        {"range-with-tracing", check_with_tracing<measure_range>},
        {"pm-with-tracing", check_with_tracing<measure_pm>},
        {"range-with-pm", check_range_with_pm},
    };
    if (argc < 2 || !checks.count(argv[1])) {
        for (const auto &check : checks)
            puts(check.first.c_str());
        return argc < 2 ? PASS : FAIL;
    }
    setvbuf(stdout, nullptr, _IONBF, 0);
    signal(SIGALRM, on_timeout);
    alarm(time_limit_s);

    Finding finding = run(checks.at(argv[1]), argv[2]);
    printf("%.99s\n", finding.text.c_str());
    return finding.status;
}
