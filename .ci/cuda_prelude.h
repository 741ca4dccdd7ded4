/* What nvcc declares by itself, so that clang-tidy can read .cu files with any CUDA Toolkit. */
#pragma clang system_header
#define __CUDA_LIBDEVICE__
#include <cuda_runtime.h>
#include <stdlib.h>

#include <__clang_cuda_builtin_vars.h>

__device__ void __syncthreads();
extern "C" int cudaConfigureCall(dim3, dim3, size_t = 0, cudaStream_t = nullptr);
extern "C" int __cudaPushCallConfiguration(dim3, dim3, size_t = 0, cudaStream_t = nullptr);
template <class Kernel> cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *, Kernel *);
template <class Symbol> cudaError_t cudaMemcpyFromSymbol(void *, const Symbol &, size_t);
template <class Kernel> cudaError_t cudaFuncSetAttribute(Kernel *, cudaFuncAttribute, int);
__device__ float fmaf(float, float, float);
__device__ void cudaGraphSetConditional(unsigned long long, unsigned);
