// Merges each kernel and copy into a trace of the program's own, as a runtime does. The subscriber
// only takes the buffers, and the program reads them when it writes its trace.
#include <gpuprof.h>

#include <cuda_runtime.h>

#include <cinttypes>
#include <vector>

constexpr int count = 1 << 20;

__global__ void add(float *x, float amount)
{
    x[blockIdx.x * blockDim.x + threadIdx.x] += amount;
}

static void take(prof_buffer *operations, void *context)
{
    gpuprof::buffer own;
    if (prof_buffer_create(own.out()) == PROF_OK &&
        prof_buffer_move(own.get(), operations) == PROF_OK)
        static_cast<std::vector<gpuprof::buffer> *>(context)->push_back(std::move(own));
}

static void write_rows(const prof_buffer *operations)
{
    prof_operation each;
    for (size_t i = 0; i < prof_operations_count(operations); i++)
        if (prof_operations_get(operations, i, &each, sizeof each) == PROF_OK)
            printf("%-8s %20" PRIu64 " %8" PRIu64 " %6u %6u %6u  %s\n", each.region, each.start_ns,
                   each.duration_ns, each.device, each.stream, each.block[0], each.name);
}

int main()
{
    prof_options options = prof_default_options();
    options.preset = PROF_PRESET_EMBEDDED;
    options.kernels = PROF_ON;
    options.wait_ms = 5000;
    std::vector<gpuprof::buffer> taken;
    if (prof_init(&options) != PROF_OK || prof_subscribe_operations(take, &taken) != PROF_OK) {
        puts(prof_last_error());
        return 1;
    }

    float *x;
    cudaError_t error = cudaMalloc(&x, count * sizeof *x);
    if (error == cudaSuccess) {
        cudaMemset(x, 0, count * sizeof *x);
        for (unsigned block : {64U, 256U, 1024U}) {
            gpuprof::scope node("Add");
            add<<<count / block, block>>>(x, 1);
        }
    }
    // Another user may keep the run going, so the shutdown alone would not end the subscription.
    prof_flush(nullptr);
    prof_unsubscribe_operations(take, &taken);
    prof_shutdown();
    if (error != cudaSuccess) {
        printf("This example needs a GPU: %s\n", cudaGetErrorString(error));
        return 77;
    }

    printf("%-8s %20s %8s %6s %6s %6s  name\n", "region", "start", "ns", "device", "stream",
           "block");
    for (const gpuprof::buffer &operations : taken)
        write_rows(operations.get());
    if (!taken.empty())
        printf("Records lost: %" PRIu64 "\n", prof_operations_lost(taken.back().get()));
}
