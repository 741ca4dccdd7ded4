set(GPUPROF_WORKLOADS ${PROJECT_SOURCE_DIR}/../shared/workloads CACHE PATH
    "A folder of recorded workloads to replay, if there is one")

add_library(puppets STATIC support/puppets.c)
target_include_directories(puppets PUBLIC support)
target_link_libraries(puppets PUBLIC pthread)

add_library(test_clock OBJECT support/test_clock.c)
target_include_directories(test_clock PUBLIC support ../src ../include)

if(GPUPROF_HAVE_CUDA)
    find_library(GPUPROF_CUPTI_LIBRARY cupti REQUIRED
                 HINTS ${CUDAToolkit_LIBRARY_DIR} ${GPUPROF_CUPTI_INCLUDE_DIR}/../lib64)
    add_subdirectory(fakes)

    add_executable(replay replay/replay.c replay/workload.c)
    target_link_libraries(replay PRIVATE test_clock puppets gpuprof_static fake_cupti)

    add_test(NAME workloads COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/replay/check_workloads.py
             $<TARGET_FILE:replay> $<TARGET_FILE:gpuprof_command> ${GPUPROF_WORKLOADS})
    set_tests_properties(workloads PROPERTIES SKIP_RETURN_CODE 77)
endif()

find_library(GPUPROF_CMOCKA_LIBRARY cmocka)
if(GPUPROF_CMOCKA_LIBRARY)
    add_subdirectory(unit)
else()
    message(NOTICE "gpuprof: cmocka is not installed, so the unit tests are left out")
endif()

file(GLOB suites CONFIGURE_DEPENDS command/*/CMakeLists.txt production/*/CMakeLists.txt
     bench/CMakeLists.txt fuzz/CMakeLists.txt languages/CMakeLists.txt)
foreach(list ${suites})
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
endforeach()

add_test(NAME quickstart COMMAND quickstart)
set_tests_properties(quickstart PROPERTIES PASS_REGULAR_EXPRESSION "GFLOP/s.*Records lost: 0")

if(GPUPROF_INSTALL AND NOT GPUPROF_SANITIZE)
    set(ways installed symbols fetched host-only)
    if(GPUPROF_HAVE_NVCC)
        list(APPEND ways readme)
    endif()
    foreach(way ${ways})
        add_test(NAME package-${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/check.sh ${way}
                 ${PROJECT_BINARY_DIR} ${CMAKE_CUDA_COMPILER})
    endforeach()
endif()

if(GPUPROF_HAVE_NVCC)
    add_subdirectory(gpu)
endif()
