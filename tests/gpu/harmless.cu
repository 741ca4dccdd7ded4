// The library leaves a real CUDA program as it was.
#include "reading.cuh"

#include <atomic>
#include <cuda.h>
#include <string>
#include <thread>

namespace
{

void no_initialisation()
{
    OK(prof_start("early", nullptr));
    OK(prof_stop());
    OK(prof_flush(nullptr));
    usleep(200000);
    REQUIRE_EQUAL(value_of(result(prof_read_health).child(2), "on"), 1);
    CUcontext context;
    REQUIRE_EQUAL(driver_function<decltype(cuCtxGetCurrent)>("cuCtxGetCurrent")(&context),
                  CUDA_ERROR_NOT_INITIALIZED);
    OK(cudaFree(nullptr)); // and then exits, with CUPTI attached and never used
    puts("regions, CUPTI and a flush leave CUDA uninitialised");
}

void during_capture()
{
    cudaStream_t stream = new_stream(cudaStreamDefault), other = new_stream();
    spin_in_region("before", other, 50 * ms);
    OK(prof_start("around", stream));
    cudaGraph_t graph = capture(stream, [&] {
        spin_in_region("captured", stream, us);
        OK(prof_start("legacy", nullptr));
        OK(prof_stop());
        REQUIRE_EQUAL(result(prof_read, "before").status, PROF_PENDING);
        std::thread([&] {
            spin_in_region("beside", other, ms);
            OK(prof_flush(nullptr));
            REQUIRE(result(prof_read_last, "beside")["event_ns"] != absent);
        }).join();
        spin_in_region("captured", stream, us);
    });
    OK(cudaGraphLaunch(instantiate(graph), stream));
    OK(prof_stop());

    size_t nodes;
    OK(cudaGraphGetNodes(graph, nullptr, &nodes));
    REQUIRE_EQUAL(nodes, 2);
    REQUIRE_EQUAL(result(prof_read, "captured")["gpu_ns.count"], 2); // from the replay
    REQUIRE_EQUAL(result(prof_read, "captured")["event_ns.total"], absent);
    REQUIRE_EQUAL(result(prof_read_last, "around")["kernels"], 2);
    require_nothing_lost();
    puts("regions, reads and flushes on two threads leave the graph unchanged");
}

void persistent()
{
    init_with([](prof_options &options) { options.wait_ms = 300; });
    persistent_kernel kernel;
    cudaStream_t stream = new_stream();
    OK(prof_start("persistent", stream));
    kernel.launch(stream);
    OK(prof_stop());

    double before = seconds_now();
    result early(prof_read, "persistent");
    double waited = seconds_now() - before;
    REQUIRE_EQUAL(early.status, PROF_PENDING);
    REQUIRE(waited < 0.5);
    REQUIRE_EQUAL(early["calls"], 1);
    REQUIRE_EQUAL(early["gpu_ns.total"], absent);
    kernel.release();
    REQUIRE_EQUAL(result(prof_read, "persistent")["gpu_ns.count"], 1);
    require_nothing_lost();
    printf("a read returned pending after %.0f ms of 300, and whole later\n", 1000 * waited);
}

void behind_persistent()
{
    constexpr int launches = 1500000;
    init_with([](prof_options &options) { options.wait_ms = 1000; });
    persistent_kernel kernel;
    cudaStream_t stream = new_stream();
    kernel.launch(new_stream());
    OK(prof_start("later", PROF_NO_STREAM));
    for (int i = 0; i < launches; i++)
        kernels::empty<<<1, 1, 0, stream>>>();
    OK(prof_stop());
    result later(prof_read, "later");
    kernel.release();
    prof_report(PROF_REPORT_TEXT, stdout);
    printf("of %d kernels behind one that never ends, %lu were kept; %lu records lost\n", launches,
           later["kernels"], later["lost"]);
    OK(later.status);
    REQUIRE(later["lost"] <= 2000 && later["kernels"] + later["lost"] == launches + 1);
}

void reset_three_times()
{
    for (int i = 0; i < 3; i++) {
        OK(cudaFree(nullptr));
        spin_in_region("work", nullptr, ms);
        OK(cudaDeviceSynchronize());
        OK(prof_start("across", nullptr));
        OK(cudaDeviceReset());
        OK(prof_stop());
    }
}

void device_reset()
{
    reset_three_times();
    result work(prof_read_kernels, "work");
    OK(work.status);
    REQUIRE_EQUAL(work["event_ns.count"], 3);
    REQUIRE_EQUAL(work["gpu_ns.count"], 3);
    REQUIRE(!strcmp(prof_sample_name(work.child(0)), "kernels::spin(unsigned long)"));
    REQUIRE_EQUAL(result(prof_read_health)["lost.events"], 3);
    puts("regions before a reset are whole; the events of those across it count as lost");
}

void embedded()
{
    init_with([](prof_options &options) { options.preset = PROF_PRESET_EMBEDDED; });
    reset_three_times();
    OK(cudaFree(nullptr));
    spin_in_region("after", nullptr, 10 * ms);
    REQUIRE_EQUAL(result(prof_read, "after").status, PROF_PENDING);
    usleep(200000);
    REQUIRE_EQUAL(result(prof_read, "after")["event_ns.count"], 1);
    REQUIRE(!dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD));

    OK(prof_init(nullptr));
    spin_in_region("asked", nullptr, ms);
    usleep(400000);
    REQUIRE_EQUAL(result(prof_read, "asked")["kernels"], 1);
    puts("events alone survive resets; CUPTI is loaded only when asked for");
}

void restart()
{
    std::atomic<bool> done{false};
    cudaStream_t stream = new_stream(), other = new_stream();
    kernels::empty<<<1, 1, 0, stream>>>();
    std::thread bystander([&] {
        while (!done) {
            kernels::empty<<<1, 1, 0, other>>>();
            OK(cudaStreamSynchronize(other));
        }
    });
    uint64_t lost = 0;
    for (int run = 0; run < 100; run++) {
        OK(prof_init(nullptr));
        spin_in_region("work", stream, 10 * us);
        result work(prof_read, "work");
        OK(work.status);
        REQUIRE_EQUAL(work["gpu_ns.count"], 1);
        REQUIRE_EQUAL(work["kernels"], 1);
        lost += work["lost"];
        OK(prof_shutdown());
    }
    done = true;
    bystander.join();
    printf("100 runs, each whole, while another thread launched (%lu of its records lost)\n", lost);
}

void forked()
{
    OK(prof_init(nullptr));
    auto child = [](bool uses_cuda) {
        OK(prof_start("child", nullptr));
        if (uses_cuda)
            kernels::empty<<<1, 1>>>();
        REQUIRE(!uses_cuda || cudaDeviceSynchronize() == cudaSuccess);
        OK(prof_stop());
        REQUIRE_EQUAL(result(prof_read, "child")["calls"], 1);
        return 0;
    };
    OK(in_child([&] { return child(true); }));
    spin_in_region("parent", new_stream(), 50 * ms);
    OK(in_child([&] { return child(false); }));
    REQUIRE_EQUAL(result(prof_read, "parent")["kernels"], 1);
    puts("children forked before and after cuInit record and exit");
}

// Runs `body` in a child that then exits with code 3, and returns the child's JSON report.
template <typename Body> std::string report_at_exit(Body body)
{
    FILE *file = tmpfile();
    REQUIRE_EQUAL(in_child([&] {
                      dup2(fileno(file), STDERR_FILENO);
                      setenv("GPUPROF_REPORT", "json", 1);
                      setenv("GPUPROF_WAIT_MS", "500", 1);
                      OK(prof_init(nullptr));
                      body();
                      return 3;
                  }),
                  3);
    std::string report(1 << 16, '\0');
    rewind(file);
    report.resize(fread(report.data(), 1, report.size(), file));
    fclose(file);
    puts(report.c_str());
    return report;
}

bool has(const std::string &text, const char *part)
{
    return text.find(part) != std::string::npos;
}

void exiting()
{
    std::string report = report_at_exit([] { spin_in_region("last", new_stream(), 100 * ms); });
    REQUIRE(has(report, "\"pending\": false") && has(report, "\"gpu_ns.count\": 1,") &&
            has(report, "\"event_ns.count\": 1,"));

    report = report_at_exit([] {
        cudaStream_t stream = new_stream();
        auto memory = reinterpret_cast<CUdeviceptr>(device_memory(64));
        // Through the driver, since cudart crashes by itself if it is used during exit.
        auto set = driver_function<decltype(cuMemsetD8Async)>("cuMemsetD8Async");
        std::thread([=] {
            for (;;) {
                gpuprof::scope region("endless", stream);
                set(memory, 0, 64, stream);
            }
        }).detach();
        usleep(300000);
    });
    REQUIRE(has(report, "endless"));

    report = report_at_exit([] {
        gpuprof::scope region("slow");
        kernels::spin<<<1, 1>>>(2000 * ms);
    });
    REQUIRE(has(report, "\"pending\": true"));
    puts("exit with work queued, a thread launching or a kernel stuck: report made, code kept");
}

void another_subscriber()
{
    OK(prof_init(nullptr)); // finds and loads CUPTI
    OK(prof_shutdown());
    void *cupti = dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD);
    cupti = cupti ? cupti : dlopen("libcupti.so.12", RTLD_NOW | RTLD_NOLOAD);
    REQUIRE(cupti);
    using subscribe = int(void **, void (*)(), void *);
    void *handle;
    OK(reinterpret_cast<subscribe *>(dlsym(cupti, "cuptiSubscribe"))(
        &handle, [] {}, nullptr));

    spin_in_region("work", new_stream(), ms);
    result work(prof_read, "work");
    REQUIRE_EQUAL(work["event_ns.count"], 1);
    REQUIRE_EQUAL(work["gpu_ns.total"], absent);
    REQUIRE(strstr(prof_sample_detail(result(prof_read_health).child(2)), "another tool"));
    puts("with CUPTI taken, events work and the reason is given");
}

} // namespace

int main(int argc, char **argv)
{
    return run_checks(argc, argv,
                      {{"no-initialisation", no_initialisation},
                       {"during-capture", during_capture},
                       {"persistent", persistent},
                       {"behind-persistent", behind_persistent},
                       {"device-reset", device_reset},
                       {"embedded", embedded},
                       {"restart", restart},
                       {"fork", forked},
                       {"exit", exiting},
                       {"another-subscriber", another_subscriber}});
}
