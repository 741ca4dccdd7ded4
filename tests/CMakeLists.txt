set(GPUPROF_WORKLOADS ${PROJECT_SOURCE_DIR}/../shared/workloads CACHE PATH
    "A folder of recorded workloads to replay, if there is one")

# tests/run.sh runs these only with --all, as .ci/run does.
function(label_slow)
    set_tests_properties(${ARGN} PROPERTIES LABELS slow)
endfunction()

# For a test that is long and mostly asleep, so that it sleeps while the others work.
function(start_early)
    set_tests_properties(${ARGN} PROPERTIES COST 100)
endfunction()

add_library(puppets STATIC support/puppets.c)
target_include_directories(puppets PUBLIC support)
target_link_libraries(puppets PUBLIC pthread)

add_library(test_clock OBJECT support/test_clock.c)
target_include_directories(test_clock PUBLIC support ../src ../include)

if(GPUPROF_HAVE_CUDA)
    find_library(GPUPROF_CUPTI_LIBRARY NAMES cupti libcupti.so.13 libcupti.so.12 NAMES_PER_DIR
                 HINTS ${CUDAToolkit_LIBRARY_DIR} ${GPUPROF_CUPTI_INCLUDE_DIR}/../lib64
                       ${GPUPROF_CUPTI_INCLUDE_DIR}/../lib REQUIRED)
    add_subdirectory(fakes)

    add_executable(replay replay/replay.c replay/workload.c)
    target_link_libraries(replay PRIVATE test_clock puppets gpuprof_static fake_cupti)

    add_test(NAME workloads COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/replay/check_workloads.py
             $<TARGET_FILE:replay> $<TARGET_FILE:gpuprof_command> ${GPUPROF_WORKLOADS})
    add_test(NAME diagnosis COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/replay/check_diagnosis.py
             $<TARGET_FILE:replay> $<TARGET_FILE:gpuprof_command> ${GPUPROF_WORKLOADS}/../diagnosis)
    set_tests_properties(workloads diagnosis PROPERTIES SKIP_RETURN_CODE 77
                         ENVIRONMENT SANITIZE=${GPUPROF_SANITIZE})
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

add_test(NAME layout COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_layout.py)

add_test(NAME quickstart COMMAND quickstart)
set_tests_properties(quickstart PROPERTIES PASS_REGULAR_EXPRESSION "GFLOP/s.*Records lost: 0")

if(GPUPROF_INSTALL AND NOT GPUPROF_SANITIZE)
    set(ways installed symbols header refusals host-only)
    find_program(GPUPROF_CLANG clang)
    if(GPUPROF_CLANG)
        list(APPEND ways clang)
    endif()
    if(TARGET gpuprof_python)
        list(APPEND ways python)
    endif()
    if(GPUPROF_HAVE_NVCC)
        list(APPEND ways readme)
    endif()
    foreach(way ${ways})
        add_test(NAME package-${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/check.sh ${way}
                 ${PROJECT_BINARY_DIR} ${CMAKE_CUDA_COMPILER})
    endforeach()
    # Each configures the library again.
    list(FILTER ways INCLUDE REGEX "refusals|host-only|clang|python")
    list(TRANSFORM ways PREPEND package-)
    label_slow(${ways})
endif()

if(GPUPROF_HAVE_NVCC)
    add_test(NAME released-0.2.0 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/released.sh 2fe505d
             $<TARGET_FILE:gpuprof> $<TARGET_FILE_DIR:fake_cupti>
             -DCUDAToolkit_ROOT=${CUDAToolkit_BIN_DIR}/..)
    set_tests_properties(released-0.2.0 PROPERTIES SKIP_RETURN_CODE 77)
    label_slow(released-0.2.0)
endif()

function(add_to_quick_tests folder)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    get_directory_property(folders DIRECTORY ${folder} SUBDIRECTORIES)
    list(REMOVE_ITEM targets quick_tests)
    if(targets)
        add_dependencies(quick_tests ${targets})
    endif()
    foreach(inner ${folders})
        add_to_quick_tests(${inner})
    endforeach()
endfunction()

# What tests/run.sh builds: all that is defined so far. nvcc takes as long again over the rest.
add_custom_target(quick_tests)
add_dependencies(quick_tests gpuprof gpuprof_static gpuprof_command quickstart serving)
add_to_quick_tests(${CMAKE_CURRENT_SOURCE_DIR})

if(GPUPROF_HAVE_NVCC)
    add_subdirectory(gpu)
endif()
