# They carry the real names, so a test that links them makes the library's loader find them.
add_library(fake_cuda SHARED fake_cuda.c fake_graphs.c)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_include_directories(fake_cuda INTERFACE .)

add_library(fake_cupti SHARED fake_cupti.c real_cupti.c)
set_target_properties(fake_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13)
target_compile_definitions(fake_cupti PRIVATE REAL_CUPTI="${GPUPROF_CUPTI_LIBRARY}")
target_link_libraries(fake_cupti PUBLIC fake_cuda)

add_library(fake_nvml SHARED fake_nvml.c)
set_target_properties(fake_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1)
target_link_libraries(fake_nvml PUBLIC fake_cuda)
set(fakes fake_cuda fake_cupti fake_nvml)

# With hardware counters; fake_cupti lacks them, as an old CUPTI does. It is in a folder of its own,
# with the real one's companions beside it.
if(GPUPROF_HAVE_PROFILING)
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/profiling)
    add_library(fake_profiling SHARED fake_cupti.c real_cupti.c fake_profiling.c)
    set_target_properties(fake_profiling PROPERTIES
        OUTPUT_NAME cupti SOVERSION 13 LIBRARY_OUTPUT_DIRECTORY ${folder})
    target_compile_definitions(fake_profiling PRIVATE REAL_CUPTI="${GPUPROF_CUPTI_LIBRARY}"
        RECORDINGS_DIR="${PROJECT_SOURCE_DIR}/tests/recordings")
    # For the stand-in of a C++ header that CUPTI includes.
    target_include_directories(fake_profiling PRIVATE ../../src/cuda/profiling)
    target_link_libraries(fake_profiling PUBLIC fake_cuda)
    cmake_path(GET GPUPROF_CUPTI_LIBRARY PARENT_PATH real_folder)
    file(MAKE_DIRECTORY ${folder})
    foreach(companion libnvperf_host.so libnvperf_target.so)
        file(CREATE_LINK ${real_folder}/${companion} ${folder}/${companion} SYMBOLIC)
    endforeach()
    list(APPEND fakes fake_profiling)
endif()

foreach(fake ${fakes})
    target_include_directories(${fake} SYSTEM PRIVATE ${GPUPROF_CUDA_INCLUDE_DIRS})
    target_link_libraries(${fake} PRIVATE pthread dl)
    # LeakSanitizer crashes on thread-local storage that is allocated late.
    target_compile_options(${fake} PRIVATE -ftls-model=initial-exec)
    target_link_options(${fake} INTERFACE LINKER:--no-as-needed)
endforeach()
