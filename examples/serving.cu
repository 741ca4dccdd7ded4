// The model of serving.c: a kernel of 100 microseconds for each token.
#include <gpuprof.h>

#include <cuda_runtime.h>
#include <err.h>

__device__ uint64_t now_ns()
{
    uint64_t ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

__global__ void next_token()
{
    const uint64_t start = now_ns();
    for (uint64_t now = start; now - start < 100000;)
        now = now_ns();
}

extern "C" bool decode_on_gpu(unsigned tokens)
{
    static const bool has_gpu = cudaFree(nullptr) == cudaSuccess;
    if (!has_gpu)
        return false;
    prof_start("decode", PROF_NO_STREAM);
    for (unsigned token = 0; token < tokens; token++)
        next_token<<<1, 32, 0, cudaStreamPerThread>>>();
    prof_stop();
    cudaError_t error = cudaStreamSynchronize(cudaStreamPerThread);
    if (error != cudaSuccess)
        errx(1, "CUDA: %s", cudaGetErrorString(error));
    return true;
}
