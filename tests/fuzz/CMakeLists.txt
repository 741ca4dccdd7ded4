option(GPUPROF_FUZZ "Link the fuzz targets with libFuzzer, as tests/fuzz/run.sh does" OFF)

add_library(memory_file STATIC memory_file.c)
target_include_directories(memory_file PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_include_directories(memory_file SYSTEM PRIVATE ${GPUPROF_ZSTD_INCLUDE_DIR})
target_link_libraries(memory_file PUBLIC gpuprof_static ${GPUPROF_ZSTD_LIBRARY})

# In every build, a test gives the target the inputs that once broke it.
function(add_fuzz_target name)
    add_executable(fuzz_${name} fuzz_${name}.c)
    target_link_libraries(fuzz_${name} PRIVATE ${ARGN} memory_file m)
    if(GPUPROF_FUZZ)
        target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    else()
        target_sources(fuzz_${name} PRIVATE run_inputs.c)
    endif()
    file(GLOB inputs CONFIGURE_DEPENDS found/${name}-*)
    if(inputs)
        add_test(NAME fuzz-${name} COMMAND fuzz_${name} ${inputs})
    endif()
endfunction()

add_fuzz_target(trace)
set(cli ${PROJECT_SOURCE_DIR}/src/cli)
target_sources(fuzz_trace PRIVATE ${cli}/report.c ${cli}/arguments.c ${cli}/output.c ${cli}/terminal.c)

add_executable(trace_seeds trace_seeds.c)
target_link_libraries(trace_seeds PRIVATE memory_file)

add_fuzz_target(options)
add_fuzz_target(names)

if(GPUPROF_HAVE_CUDA)
    add_fuzz_target(activity test_clock fake_cupti)
    target_include_directories(fuzz_activity SYSTEM PRIVATE ${GPUPROF_CUDA_INCLUDE_DIRS})
endif()

if(TARGET checks)
    add_executable(test_limits test_limits.c)
    target_link_libraries(test_limits PRIVATE test_clock memory_file checks)
    add_test(NAME trace-limits COMMAND test_limits)
endif()
