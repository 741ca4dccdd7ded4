if(NOT TARGET fake_cupti)
    return()
endif()
set(GPUPROF_PYTHONS python3 CACHE STRING "The interpreters whose stacks are tested, as a list")

# The tests need lines, whatever the type of build.
add_compile_options(-O2 -g)
add_library(test_gpu SHARED gpu.c)
target_link_libraries(test_gpu PUBLIC fake_cupti pthread dl)
# Under this name, its frames are left out as those of CUDA's runtime are.
set_target_properties(test_gpu PROPERTIES OUTPUT_NAME cudart-test)

add_executable(stacks_native native.c)
add_executable(stacks_linked linked.c)
add_executable(stacks_linked_static linked.c)
target_link_libraries(stacks_linked PRIVATE gpuprof)
target_link_libraries(stacks_linked_static PRIVATE gpuprof_static)
add_library(stacks_plugin_a MODULE plugin.c)
add_library(stacks_plugin_b MODULE plugin.c)
target_compile_definitions(stacks_plugin_b PRIVATE SECOND)
add_library(stacks_reshaped_a MODULE reshaped.c)
add_library(stacks_reshaped_b MODULE reshaped.c)
target_compile_definitions(stacks_reshaped_b PRIVATE SECOND)
add_library(stacks_other_python MODULE other_python.c)

set(settings
    PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/../run:${CMAKE_CURRENT_SOURCE_DIR}/../reports
    GPUPROF=$<TARGET_FILE:gpuprof_command>
    TEST_GPU=$<TARGET_FILE:test_gpu>
    SANITIZE=${GPUPROF_SANITIZE})
foreach(program native linked linked_static plugin_a plugin_b reshaped_a reshaped_b other_python)
    target_link_libraries(stacks_${program} PRIVATE test_gpu)
    string(TOUPPER ${program} variable)
    list(APPEND settings ${variable}=$<TARGET_FILE:stacks_${program}>)
endforeach()

function(add_stacks_test name script)
    add_test(NAME stacks-${name} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${script})
    set_tests_properties(stacks-${name} PROPERTIES
        ENVIRONMENT "${settings};${ARGN}" SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

add_stacks_test(native test_native.py)
add_stacks_test(page test_page.py)
label_slow(stacks-page)
# A sanitizer's runtime cannot be loaded into a running interpreter.
if(NOT GPUPROF_SANITIZE)
    foreach(python ${GPUPROF_PYTHONS})
        cmake_path(GET python FILENAME name)
        add_stacks_test(${name} test_python.py PYTHON=${python})
    endforeach()
    add_stacks_test(compilers test_compilers.py NVCC=${CMAKE_CUDA_COMPILER})
    label_slow(stacks-compilers)
endif()
