// What the GPU test programs share. Each check runs in its own process, as `PROGRAM CHECK`, and
// its last line of output is its finding. With no argument, a program lists its checks.
#pragma once

#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda_runtime.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <initializer_list>
#include <sys/wait.h>
#include <unistd.h>

constexpr int skipped = 77;
constexpr uint64_t us = 1000, ms = 1000 * us;

[[noreturn]] inline void fail_at(int line, const char *what, long long got)
{
    printf("line %d: %s (got %lld)\n", line, what, got);
    _exit(1);
}

#define REQUIRE(condition) ((condition) ? void() : fail_at(__LINE__, #condition, 0))
#define REQUIRE_EQUAL(got, wanted)                                                                 \
    do {                                                                                           \
        auto got_value = static_cast<long long>(got);                                              \
        if (got_value != static_cast<long long>(wanted))                                           \
            fail_at(__LINE__, #got " == " #wanted, got_value);                                     \
    } while (0)
#define OK(call) REQUIRE_EQUAL(call, 0)

inline double seconds_now()
{
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

template <typename Function> Function *driver_function(const char *name)
{
    void *function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    REQUIRE(function);
    return reinterpret_cast<Function *>(function);
}

// Returns the child's exit status, or -1 if a signal ended it.
template <typename Body> int in_child(Body body)
{
    pid_t child = fork();
    if (child == 0)
        exit(body());
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

inline cudaStream_t new_stream(unsigned flags = cudaStreamNonBlocking)
{
    cudaStream_t stream;
    OK(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

inline char *device_memory(size_t bytes)
{
    char *memory;
    OK(cudaMalloc(&memory, bytes));
    return memory;
}

template <typename Body> cudaGraph_t capture(cudaStream_t stream, Body body)
{
    cudaGraph_t graph;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    body();
    OK(cudaStreamEndCapture(stream, &graph));
    return graph;
}

inline cudaGraphExec_t instantiate(cudaGraph_t graph)
{
    cudaGraphExec_t executable;
    OK(cudaGraphInstantiate(&executable, graph, 0));
    return executable;
}

static __device__ inline uint64_t device_ns()
{
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

static __device__ inline void spin_for(uint64_t ns)
{
    for (uint64_t start = device_ns(); device_ns() - start < ns;)
        ;
}

namespace kernels
{

__global__ void spin(uint64_t ns)
{
    spin_for(ns);
}

__global__ void empty() {}

// The limit keeps a failed check from leaving the GPU busy.
__global__ void wait_for(const volatile int *flag)
{
    for (uint64_t start = device_ns(); !*flag && device_ns() - start < 40000 * ms;)
        ;
}

} // namespace kernels

// A kernel that runs until it is released.
class persistent_kernel
{
public:
    // Loading a kernel waits for the device, so it must not happen while this one runs.
    persistent_kernel()
    {
        OK(cudaMallocHost(&flag, sizeof *flag));
        *flag = 0;
        cudaFuncAttributes attributes;
        OK(cudaFuncGetAttributes(&attributes, kernels::empty));
        OK(cudaFuncGetAttributes(&attributes, kernels::spin));
    }
    void launch(cudaStream_t stream) { kernels::wait_for<<<1, 1, 0, stream>>>(flag); }
    void release() { *static_cast<volatile int *>(flag) = 1; }

private:
    int *flag;
};

struct named_check {
    const char *name;
    void (*run)();
};

inline char **check_arguments;

inline void print_crash(int number)
{
    void *frames[32];
    backtrace_symbols_fd(frames, backtrace(frames, 32), STDOUT_FILENO);
    signal(number, SIG_DFL);
    raise(number);
}

inline int run_checks(int argc, char **argv, std::initializer_list<named_check> checks)
{
    setvbuf(stdout, nullptr, _IOLBF, 0);
    signal(SIGSEGV, print_crash);
    signal(SIGABRT, print_crash);
    for (const named_check &check : checks) {
        if (argc < 2) {
            puts(check.name);
        } else if (!strcmp(argv[1], check.name)) {
            // Asked in a child, since some checks need CUDA to be untouched.
            if (in_child([] { return cudaFree(nullptr) == cudaSuccess ? 0 : 1; }) != 0) {
                puts("no GPU");
                return skipped;
            }
            check_arguments = argv + 2;
            check.run();
            return 0;
        }
    }
    if (argc >= 2)
        fprintf(stderr, "no check is named %s\n", argv[1]);
    return argc < 2 ? 0 : 2;
}
