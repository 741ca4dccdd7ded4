// What the library shows of a program that is running, waiting, hung or dead.
#include "reading.cuh"

#include <cuda.h>
#include <filesystem>
#include <string>
#include <thread>

namespace
{

constexpr int last_kernels = 100, exit_code = 7;

std::string new_trace_path(const std::string &name)
{
    std::string folder = check_arguments[0] ? check_arguments[0] : ".";
    std::string path = folder + "/" + name + ".gpuprof";
    unlink(path.c_str());
    return path;
}

prof_trace *open_trace(const std::string &path)
{
    const char *paths[] = {path.c_str()};
    prof_trace *trace;
    OK(prof_trace_open(paths, 1, nullptr, &trace));
    return trace;
}

void require_hang(const result &open)
{
    REQUIRE(child_with(open.sample, "step", "regions"));
    REQUIRE(child_with(open.sample, "cuStreamSynchronize", "waits"));
    REQUIRE(child_with(open.sample, "wait_for", "launches"));
}

void hung_kernel()
{
    std::string path = new_trace_path("hung");
    persistent_kernel kernel;
    cudaStream_t stream = new_stream();
    init_with([&](prof_options &options) {
        options.flight_output = path.c_str();
        options.flight_when = "step > 1s";
    });
    std::thread watchdog([&] {
        for (double began = seconds_now(); access(path.c_str(), F_OK) != 0; usleep(10000))
            REQUIRE(seconds_now() - began < 10);
        require_hang(result(prof_read_open));
        require_hang(result(prof_trace_read_open, open_trace(path)));
        kernel.release();
    });
    {
        gpuprof::scope region("step");
        kernel.launch(stream);
        OK(cudaStreamSynchronize(stream));
    }
    watchdog.join();
    puts("the flight record names the hung kernel, its region and the call that waits");
}

// These launches have no kernel, so CUPTI can have no name for them.
void nameless_launches()
{
    cudaStream_t stream = new_stream();
    OK(prof_init(nullptr));
    auto launch = driver_function<decltype(cuLaunchKernel)>("cuLaunchKernel");
    auto launch_nothing = [&] {
        REQUIRE(launch(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr) != CUDA_SUCCESS);
    };
    launch_nothing();
    std::thread(launch_nothing).join(); // without a context
    OK(cudaLaunchHostFunc(
        stream, [](void *) {}, nullptr));
    spin_in_region("work", stream, ms);
    REQUIRE_EQUAL(result(prof_read, "work")["kernels"], 1);
    puts("launches without a function or a context, and of a host function, do no harm");
}

uint64_t now_ns()
{
    return uint64_t(seconds_now() * 1e9); // the steady clock is CLOCK_MONOTONIC
}

void live_operations()
{
    static uint64_t counts[PROF_OPERATION_MEMSET + 1], began_ns;
    cudaStream_t stream = new_stream();
    char *memory = device_memory(8192);
    began_ns = now_ns();
    auto subscriber = [](prof_buffer *buffer, void *) {
        for (size_t i = 0; i < prof_operations_count(buffer); i++) {
            prof_operation each;
            OK(prof_operations_get(buffer, i, &each, sizeof each));
            counts[each.kind]++;
            REQUIRE(!strcmp(each.region, "work"));
            REQUIRE_EQUAL(each.thread, getpid());
            REQUIRE(each.launch_ns >= began_ns && each.start_ns + 200 * us >= each.launch_ns);
            REQUIRE(each.start_ns + each.duration_ns <= now_ns() + 200 * us);
            if (each.kind != PROF_OPERATION_KERNEL)
                REQUIRE_EQUAL(each.bytes, 4096);
            else
                REQUIRE(strstr(each.name, "kernels::spin") && each.duration_ns >= 99 * us &&
                        each.grid[0] == 3 && each.block[0] == 32);
        }
    };
    OK(prof_subscribe_operations(subscriber, nullptr));
    for (int i = 0; i < 1000; i++) {
        gpuprof::scope region("work");
        kernels::spin<<<3, 32, 0, stream>>>(100 * us);
        OK(cudaMemsetAsync(memory, 0, 4096, stream));
        OK(cudaMemcpyAsync(memory + 4096, memory, 4096, cudaMemcpyDefault, stream));
    }
    require_nothing_lost();
    OK(prof_unsubscribe_operations(subscriber, nullptr));
    for (int kind : {PROF_OPERATION_KERNEL, PROF_OPERATION_MEMCPY, PROF_OPERATION_MEMSET})
        REQUIRE_EQUAL(counts[kind], 1000);
    puts("a subscriber gets each operation once, with its region, shape and time");
}

void pageable_waits()
{
    cudaStream_t stream = new_stream();
    char *on_device = device_memory(64), *pinned, pageable[64];
    OK(cudaMallocHost(&pinned, 64));
    OK(prof_init(nullptr));
    for (char *to : {pinned, static_cast<char *>(pageable)}) {
        kernels::spin<<<1, 1, 0, stream>>>(100 * ms);
        {
            gpuprof::scope region(to == pinned ? "pinned" : "pageable");
            OK(cudaMemcpyAsync(to, on_device, 64, cudaMemcpyDeviceToHost, stream));
        }
        OK(cudaStreamSynchronize(stream));
    }
    uint64_t waited = result(prof_read, "pageable")["sync_ns.total"];
    REQUIRE(waited > 80 * ms && waited < 200 * ms);
    REQUIRE_EQUAL(result(prof_read, "pinned")["sync_ns.total"], absent);
    printf("a copy to pageable memory waited %.0f ms, and one to pinned memory not at all\n",
           double(waited) / 1e6);
}

// The GPU is nearly always busy, so CUPTI holds each buffer back for one more flush.
void killed()
{
    std::string path = new_trace_path("killed");
    constexpr uint64_t steps = 1000;
    int status = in_child([&] {
        init_with([&](prof_options &options) { options.output = path.c_str(); });
        for (uint64_t i = 0; i < steps; i++) {
            gpuprof::scope region("step");
            kernels::spin<<<1, 1>>>(ms);
            OK(cudaDeviceSynchronize());
        }
        return raise(SIGKILL);
    });
    REQUIRE_EQUAL(status, -1);
    result totals(prof_trace_read, open_trace(path), "step");
    OK(totals.status);
    printf("the trace of a killed run lacks its last %lu steps of 1 ms\n",
           steps - totals["gpu_ns.count"]);
    REQUIRE(steps - totals["gpu_ns.count"] <= 100);
}

// It never calls the library, and ends with most of its kernels still queued.
int end_abruptly(const char *how)
{
    for (int i = 0; i < last_kernels; i++)
        kernels::spin<<<1, 1>>>(ms);
    if (!strcmp(how, "sigterm"))
        raise(SIGTERM);
    _exit(exit_code);
}

void require_whole_ending(const char *how, int expected_status)
{
    std::string path = new_trace_path(how);
    std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe");
    std::filesystem::path command = self.parent_path() / "gpuprof";
    int status = in_child([&] {
        return execl(command.c_str(), "gpuprof", "run", "-o", path.c_str(), self.c_str(),
                     "end-abruptly", how, nullptr);
    });
    REQUIRE_EQUAL(status, expected_status);
    result all(prof_trace_read_kernels, open_trace(path), nullptr);
    REQUIRE_EQUAL(all["kernels"], last_kernels);
    REQUIRE_EQUAL(all["lost"], 0);
    puts("the trace has every queued kernel, and the program ends as it would have");
}

} // namespace

int main(int argc, char **argv)
{
    if (argc > 2 && !strcmp(argv[1], "end-abruptly"))
        return end_abruptly(argv[2]);
    return run_checks(argc, argv,
                      {{"nameless-launches", nameless_launches},
                       {"hung-kernel", hung_kernel},
                       {"live-operations", live_operations},
                       {"pageable-waits", pageable_waits},
                       {"killed", killed},
                       {"_exit", [] { require_whole_ending("_exit", exit_code); }},
                       {"sigterm", [] { require_whole_ending("sigterm", -1); }}});
}
