// Prints the GPU's power and utilisation while it idles and works, then the energy of the work.
#include <gpuprof.h>

#include <cuda_runtime.h>
#include <unistd.h>

__global__ void churn(float *values)
{
    float *own = values + size_t{blockIdx.x} * blockDim.x + threadIdx.x, x = *own;
    for (int i = 0; i < 100000; i++)
        x = x * x * 0.5F + 0.25F;
    *own = x;
}

static void print_tick(const prof_sample *tick, void *)
{
    double watts, percent;
    int64_t batches;
    if (prof_sample_source(tick) == PROF_SOURCE_TICK &&
        prof_counter_double(prof_sample_find(tick, "gpu0.power_w"), &watts) == PROF_OK &&
        prof_counter_double(prof_sample_find(tick, "gpu0.utilization"), &percent) == PROF_OK &&
        prof_counter_int(prof_sample_find(tick, "batches"), &batches) == PROF_OK)
        printf("%6.0f W %4.0f%% busy %5ld batches\n", watts, percent, batches);
}

int main()
{
    const unsigned blocks = 2048, threads = 256;
    const size_t bytes = sizeof(float) * blocks * threads;
    float *values;
    cudaError_t error = cudaMalloc(&values, bytes);
    if (error != cudaSuccess || (error = cudaMemset(values, 0, bytes)) != cudaSuccess) {
        printf("This example needs a GPU: %s\n", cudaGetErrorString(error));
        return 77;
    }

    prof_gauge *batches;
    prof_counter_info about = {"batches", PROF_COUNTER_INT, "", "batches finished", "example"};
    prof_gauge_register(&about, &batches);
    prof_subscribe(print_tick, nullptr);
    prof_sample_every("power_w, utilization, energy_j, batches", 100);
    usleep(500000);

    prof_start("work", PROF_NO_STREAM);
    for (int i = 0; i < 500 && error == cudaSuccess; i++) {
        churn<<<blocks, threads>>>(values);
        error = cudaDeviceSynchronize();
        prof_gauge_add(batches, 1);
    }
    prof_stop();

    prof_sample *work;
    double joules;
    uint64_t ns;
    prof_read_last("work", &work);
    prof_unsubscribe(print_tick, nullptr);
    if (prof_counter_double(prof_sample_find(work, "energy_j"), &joules) == PROF_OK &&
        prof_counter_uint(prof_sample_find(work, "gpu_span_ns"), &ns) == PROF_OK)
        printf("The work took %.2f s and %.0f J\n", double(ns) / 1e9, joules);
    else
        printf("The work's energy is unknown: it needs NVML, and a second or more of GPU work\n");
    prof_sample_free(work);
    return error;
}
