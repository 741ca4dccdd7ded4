add_test(NAME guarantees COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_guarantees.py)

if(NOT TARGET checks OR NOT GPUPROF_HAVE_CUDA)
    return()
endif()

add_library(child STATIC child.c)
target_link_libraries(child PUBLIC checks)

# add_fault_test(NAME [SOURCES ...] [LIBRARIES ...] [ARGUMENTS ...])
function(add_fault_test name)
    cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES;ARGUMENTS")
    add_executable(test_${name} test_${name}.c ${test_SOURCES})
    target_link_libraries(test_${name} PRIVATE ${test_LIBRARIES} child)
    add_test(NAME ${name} COMMAND test_${name} ${test_ARGUMENTS})
    set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endfunction()

add_executable(test_injection test_injection.c injector.c judge.c scenarios.c stacks.c)
# CUPTI loads its metrics library in a way that the sanitizers refuse.
if(TARGET test_hardware_counters)
    target_link_libraries(test_injection PRIVATE fake_profiling fake_nvml child)
    # fake_cupti has the same name, so its folder must come later on the path.
    set_target_properties(test_injection PROPERTIES BUILD_RPATH $<TARGET_FILE_DIR:fake_profiling>)
else()
    target_link_libraries(test_injection PRIVATE fake_cupti fake_nvml child)
endif()
target_compile_definitions(test_injection PRIVATE
    HAS_COUNTERS=$<TARGET_EXISTS:test_hardware_counters>)
set(wrapped malloc calloc realloc reallocarray aligned_alloc strdup strndup vasprintf
    open_memstream pthread_create pthread_setspecific ZSTD_createCCtx ZSTD_createDCtx
    ZSTD_compressStream2 fopen open pread write rename linkat fdopendir)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
target_link_options(test_injection PRIVATE ${wrapped})
target_include_directories(test_injection SYSTEM PRIVATE ${GPUPROF_ZSTD_INCLUDE_DIR})

# Tries one failure in so many: in a plain build, with ASan, and with TSan.
function(add_sweeps scenario stride asan_stride tsan_stride)
    if(GPUPROF_SANITIZE MATCHES thread)
        set(stride ${tsan_stride})
    elseif(GPUPROF_SANITIZE)
        set(stride ${asan_stride})
    endif()
    add_test(NAME injection-${scenario} COMMAND test_injection ${stride} ${scenario}_*)
    set_tests_properties(injection-${scenario} PROPERTIES TIMEOUT 900)
    label_slow(injection-${scenario})
endfunction()
add_sweeps(a_run 1 19 89)
start_early(injection-a_run)
add_sweeps(serving 19 149 499)
add_sweeps(reading 1 5 41)
set_source_files_properties(stacks.c PROPERTIES COMPILE_OPTIONS -g)
add_sweeps(stacks 7 97 199)
add_sweeps(the_tools 3 29 97)
if(TARGET test_hardware_counters)
    add_sweeps(counters 53 53 53)
endif()

# A sanitizer's own memory would count.
if(NOT GPUPROF_SANITIZE)
    add_fault_test(long_run LIBRARIES fake_cupti ARGUMENTS 10 4 paced)
endif()

add_fault_test(cupti_versions LIBRARIES fake_cupti fake_nvml)
target_link_options(test_cupti_versions PRIVATE LINKER:--wrap=access,--wrap=geteuid,--wrap=dlsym)
add_fault_test(event_sharing LIBRARIES test_clock fake_cupti)

add_fault_test(stress LIBRARIES fake_cupti)
add_fault_test(gpu_faults LIBRARIES test_clock fake_cupti)

add_fault_test(process_faults LIBRARIES fake_cupti)
start_early(process_faults)
add_dependencies(test_process_faults gpuprof)
target_compile_definitions(test_process_faults PRIVATE SHARED_LIBRARY="$<TARGET_FILE:gpuprof>")

add_fault_test(finding_cupti LIBRARIES fake_cuda)
add_dependencies(test_finding_cupti fake_cupti)
target_compile_definitions(test_finding_cupti PRIVATE FAKE_CUPTI="$<TARGET_FILE:fake_cupti>")
target_link_options(test_finding_cupti PRIVATE LINKER:--wrap=dlopen)
