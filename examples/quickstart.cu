// Kernels on two streams, a copy and a user counter: read back through the API, then the report.
#include <gpuprof.h>

#include <cinttypes>
#include <cstdlib>
#include <cuda_runtime.h>
#include <vector>

extern "C" int run_host_example(void);

__global__ void saxpy(float a, const float *x, float *y, size_t count)
{
    size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
    if (i < count)
        y[i] += a * x[i];
}

__global__ void smooth(const float *x, float *out, size_t count)
{
    size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
    if (i + 2 < count)
        out[i] = (x[i] + x[i + 1] + x[i + 2]) / 3;
}

static void check(cudaError_t error)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
        exit(1);
    }
}

static void print_saxpy_speed()
{
    prof_sample *totals;
    uint64_t ns, flops;
    prof_read("saxpy", &totals); // waits, so the numbers are whole
    if (prof_counter_uint(prof_sample_find(totals, "gpu_ns.total"), &ns) == PROF_OK &&
        prof_counter_uint(prof_sample_find(totals, "flops.total"), &flops) == PROF_OK)
        printf("saxpy: %" PRIu64 " ns on the GPU, %.0f GFLOP/s\n\n", ns,
               double(flops) / double(ns));
    else
        printf("saxpy: no GPU time; the report says why\n\n");
    prof_sample_free(totals);
}

int main()
{
    int devices = 0;
    if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0)
        return run_host_example();

    const size_t count = 1 << 24, bytes = count * sizeof(float);
    const unsigned block = 256, grid = count / block;
    std::vector<float> input(count, 1.0F);
    float *x, *y, *smoothed;
    cudaStream_t first, second;
    check(cudaMalloc(&x, bytes));
    check(cudaMalloc(&y, bytes));
    check(cudaMalloc(&smoothed, bytes));
    check(cudaStreamCreate(&first));
    check(cudaStreamCreate(&second));

    prof_start("upload", PROF_NO_STREAM); // its work is found on any stream
    check(cudaMemcpy(x, input.data(), bytes, cudaMemcpyHostToDevice));
    check(cudaMemset(y, 0, bytes));
    prof_stop();

    for (int step = 0; step < 100; step++) {
        gpuprof::scope whole_step("step");

        prof_start("saxpy", PROF_NO_STREAM);
        saxpy<<<grid, block, 0, first>>>(0.5F, x, y, count);
        prof_record_uint("flops", 2 * count);
        prof_stop(); // does not wait for the GPU

        prof_start("smooth", PROF_NO_STREAM);
        smooth<<<grid, block, 0, second>>>(x, smoothed, count);
        prof_stop();
    }
    check(cudaGetLastError());

    print_saxpy_speed();
    return prof_report(PROF_REPORT_TEXT, stdout);
}
