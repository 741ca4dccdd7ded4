# The library needs only the toolkit's headers. The examples and GPU tests also need nvcc.
set(GPUPROF_HAVE_CUDA OFF)
set(GPUPROF_HAVE_NVCC OFF)
if(GPUPROF_CUDA)
    find_package(CUDAToolkit 12.1 QUIET)
endif()
if(GPUPROF_CUDA AND CUDAToolkit_FOUND)
    find_path(GPUPROF_CUPTI_INCLUDE_DIR cupti_activity.h
              HINTS ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_BIN_DIR}/../extras/CUPTI/include)
    if(GPUPROF_CUPTI_INCLUDE_DIR)
        set(GPUPROF_HAVE_CUDA ON)
        set(GPUPROF_CUDA_INCLUDE_DIRS ${CUDAToolkit_INCLUDE_DIRS} ${GPUPROF_CUPTI_INCLUDE_DIR})
    endif()
endif()

if(NOT GPUPROF_HAVE_CUDA)
    message(NOTICE "gpuprof: host-only build, with host timing and user counters alone. "
                   "GPU timing needs the CUDA Toolkit 12.1 or later with CUPTI's headers; "
                   "set CUDAToolkit_ROOT if it is installed.")
    return()
endif()
message(STATUS "gpuprof: building with the CUDA Toolkit ${CUDAToolkit_VERSION}")

if((GPUPROF_BUILD_EXAMPLES OR GPUPROF_BUILD_TESTS) AND CUDAToolkit_NVCC_EXECUTABLE
   AND NOT GPUPROF_SANITIZE)
    set(GPUPROF_HAVE_NVCC ON)
    if(NOT CMAKE_CUDA_COMPILER)
        set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
    endif()
    if(NOT CMAKE_CUDA_ARCHITECTURES)
        set(CMAKE_CUDA_ARCHITECTURES 75-virtual 90-real)
    endif()
    set(CMAKE_CUDA_STANDARD 17)
    enable_language(CXX CUDA)
endif()
