if(GPUPROF_HAVE_NVCC)
    add_subdirectory(gpu)
endif()
