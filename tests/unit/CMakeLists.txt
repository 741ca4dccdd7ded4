add_library(checks STATIC ../support/checks.c ../support/ticks.c)
target_include_directories(checks PUBLIC ../support ../../src)
target_link_libraries(checks PUBLIC gpuprof_static puppets ${GPUPROF_CMOCKA_LIBRARY} m)

function(add_unit_test name)
    add_executable(test_${name} test_${name}.c)
    target_link_libraries(test_${name} PRIVATE ${ARGN} checks)
    add_test(NAME ${name} COMMAND test_${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

add_unit_test(buffers)
add_unit_test(statistics)
add_unit_test(gate)
add_unit_test(samples)
add_unit_test(options)
add_unit_test(regions test_clock)
add_unit_test(report test_clock)
add_unit_test(threads)
target_link_options(test_threads PRIVATE LINKER:--wrap=open)
add_unit_test(gauges)
if(NOT GPUPROF_HAVE_CUDA)
    return()
endif()

add_unit_test(events fake_cupti)
add_unit_test(tracing test_clock fake_cupti)
add_unit_test(attribution test_clock fake_cupti)
add_unit_test(findings test_clock fake_cupti)
add_unit_test(graphs fake_cupti)
add_unit_test(spans fake_cupti)
add_unit_test(operations fake_cupti)
add_unit_test(model fake_cupti)
add_unit_test(cost_control fake_cupti)
add_unit_test(measure fake_cupti fake_nvml)
add_unit_test(derived fake_cupti)
add_unit_test(device_memory fake_cupti)
add_unit_test(nvml test_clock fake_cupti fake_nvml)
if(GPUPROF_HAVE_PROFILING)
    add_unit_test(old_cupti fake_cupti)
endif()

add_library(plugin MODULE plugin.c)
target_link_libraries(plugin PRIVATE gpuprof_static)
target_link_options(plugin PRIVATE LINKER:--exclude-libs=ALL)
add_unit_test(process fake_cuda)
add_dependencies(test_process plugin fake_cupti)
target_compile_definitions(test_process PRIVATE
    PLUGIN="$<TARGET_FILE:plugin>" FAKE_CUPTI="$<TARGET_FILE:fake_cupti>")

add_library(recordings INTERFACE)
target_include_directories(recordings SYSTEM INTERFACE ${GPUPROF_CUDA_INCLUDE_DIRS})
target_compile_definitions(recordings INTERFACE
    RECORDINGS_DIR="${PROJECT_SOURCE_DIR}/tests/recordings")
add_unit_test(activity_recording recordings test_clock fake_cupti)

# CUPTI loads its metrics library in a way that the sanitizers refuse.
if(GPUPROF_CUDA_VERSION VERSION_GREATER_EQUAL 13.0 AND NOT GPUPROF_SANITIZE)
    add_unit_test(metrics)
    add_dependencies(test_metrics gpuprof_command)
    target_compile_definitions(test_metrics PRIVATE
        COMMAND="$<TARGET_FILE:gpuprof_command>" REAL_CUPTI="${GPUPROF_CUPTI_LIBRARY}")

    add_unit_test(hardware_counters recordings fake_profiling)
    add_dependencies(test_hardware_counters fake_nvml)
    # fake_cupti has the same name, so its folder must come later on the path.
    set_target_properties(test_hardware_counters PROPERTIES
        BUILD_RPATH $<TARGET_FILE_DIR:fake_profiling>)
endif()
