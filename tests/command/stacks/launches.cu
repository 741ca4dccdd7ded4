// Launches through the stubs that nvcc writes, with a runtime that calls the fake GPU.
#include "gpu.h"

__global__ void plain(float *) {}
static __global__ void local(float *) {}
extern "C" __global__ void unmangled(float *) {}

namespace model
{
template <typename Number> __global__ void generic(Number *) {}
} // namespace model

#define FROM_HERE(launch) (printf("%s %d %s 100\n", __FILE__, __LINE__, __func__), launch)

int main()
{
    gpu_start();
    FROM_HERE((plain<<<1, 1>>>(nullptr)));
    FROM_HERE((local<<<1, 1>>>(nullptr)));
    FROM_HERE((unmangled<<<1, 1>>>(nullptr)));
    FROM_HERE((model::generic<int><<<1, 1>>>(nullptr)));
    return 0;
}
