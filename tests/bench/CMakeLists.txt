find_path(GPUPROF_NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS ${GPUPROF_CUDA_INCLUDE_DIRS})
if(NOT GPUPROF_HAVE_CUDA OR NOT GPUPROF_NVTX_INCLUDE_DIR)
    message(NOTICE "gpuprof: the host benchmark needs the CUDA Toolkit's headers, so it is left out")
    return()
endif()

add_library(bench_jobs OBJECT
    host/main.c host/timing.c host/recording.c host/launching.c host/reading.c host/offline.c
    host/stacks.c)
target_include_directories(bench_jobs PRIVATE ../support ../../include)
target_include_directories(bench_jobs SYSTEM PRIVATE
    ${GPUPROF_CUDA_INCLUDE_DIRS} ${GPUPROF_NVTX_INCLUDE_DIR})
target_link_libraries(bench_jobs PUBLIC fake_cupti pthread dl)

add_executable(bench_shared)
target_link_libraries(bench_shared PRIVATE bench_jobs gpuprof)
add_executable(bench_static)
target_link_libraries(bench_static PRIVATE bench_jobs gpuprof_static)
add_library(bench_module MODULE)
target_link_libraries(bench_module PRIVATE bench_jobs gpuprof)
set_target_properties(bench_jobs PROPERTIES POSITION_INDEPENDENT_CODE ON)
configure_file(host/in_python.py bench_python COPYONLY)
add_executable(bench_make_trace host/make_trace.c)
target_link_libraries(bench_make_trace PRIVATE made_up_trace)

add_custom_target(host_bench)
add_dependencies(host_bench bench_shared bench_static bench_module bench_make_trace gpuprof_command
    replay)

# The two rows that load CUPTI's metrics library are left out: the sanitizers refuse it. So is
# Python's package, which run.sh builds. A sanitizer cannot be loaded into a running Python.
if(GPUPROF_SANITIZE)
    set(python_frames "|.*Python frames")
endif()
add_test(NAME bench-smoke COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/host/bench.py --smoke
    --build ${PROJECT_BINARY_DIR} "^(?!gpuprof (doctor|metrics)|Python region|Python's Trace${python_frames})")
# TSan would sleep for a second at the end of each of its hundred processes.
set_tests_properties(bench-smoke PROPERTIES TIMEOUT 600 ENVIRONMENT TSAN_OPTIONS=atexit_sleep_ms=0)
