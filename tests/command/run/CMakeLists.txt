set(settings
    PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/../reports
    GPUPROF=$<TARGET_FILE:gpuprof_command>
    VERSION=${PROJECT_VERSION}
    SANITIZE=${GPUPROF_SANITIZE})
if(TARGET fake_cupti)
    list(APPEND settings FAKES=$<TARGET_FILE_DIR:fake_cupti>)
endif()

add_executable(endings endings.c)
target_link_libraries(endings PRIVATE gpuprof pthread)
list(APPEND settings ENDINGS=$<TARGET_FILE:endings> LIBRARY=$<TARGET_SONAME_FILE:gpuprof>)

find_path(GPUPROF_NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS ${GPUPROF_CUDA_INCLUDE_DIRS})
if(GPUPROF_NVTX_INCLUDE_DIR)
    add_library(nvtx INTERFACE)
    target_include_directories(nvtx SYSTEM INTERFACE ${GPUPROF_NVTX_INCLUDE_DIR})
    target_link_libraries(nvtx INTERFACE pthread dl)

    add_executable(nvtx_calls nvtx_calls.c)
    add_executable(nvtx_threads nvtx_threads.c)
    add_library(steps_module MODULE steps.c)
    add_executable(steps steps.c)
    foreach(way shared static exported)
        add_executable(steps_${way} steps.c)
        target_compile_definitions(steps_${way} PRIVATE LINKS_LIBRARY)
    endforeach()
    target_link_libraries(steps_shared PRIVATE gpuprof)
    target_link_libraries(steps_static PRIVATE gpuprof_static)
    target_link_libraries(steps_exported PRIVATE gpuprof_static)
    set_target_properties(steps_exported PROPERTIES ENABLE_EXPORTS ON)
    set(programs nvtx_calls nvtx_threads steps_module steps steps_shared
        steps_static steps_exported)
    if(TARGET fake_cupti)
        add_executable(steps_gpu steps.c)
        target_compile_definitions(steps_gpu PRIVATE WITH_GPU)
        target_link_libraries(steps_gpu PRIVATE fake_cupti)
        list(APPEND programs steps_gpu)
    endif()
    foreach(program ${programs})
        target_link_libraries(${program} PRIVATE nvtx)
        string(TOUPPER ${program} variable)
        list(APPEND settings ${variable}=$<TARGET_FILE:${program}>)
    endforeach()
endif()

foreach(test nvtx cuda process endings empty output launchers doctor manners)
    add_test(NAME run-${test} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${test}.py)
    set_tests_properties(run-${test} PROPERTIES
        ENVIRONMENT "${settings}" SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
