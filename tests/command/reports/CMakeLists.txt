# The traces come from the fakes, which need the CUDA headers.
if(NOT TARGET replay)
    return()
endif()

add_executable(long_run long_run.c)
target_link_libraries(long_run PRIVATE test_clock gpuprof_static fake_cupti)

set(tests report helpers findings names ranks diff page)
# A sanitizer's own memory would hide the command's.
if(NOT GPUPROF_SANITIZE)
    list(APPEND tests scale)
endif()
foreach(test ${tests})
    add_test(NAME reports-${test} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${test}.py)
    set(programs GPUPROF=$<TARGET_FILE:gpuprof_command> REPLAY=$<TARGET_FILE:replay>
        LONG_RUN=$<TARGET_FILE:long_run>)
    set_tests_properties(reports-${test} PROPERTIES
        ENVIRONMENT "${programs}" SKIP_RETURN_CODE 77 TIMEOUT 600)
    if(test MATCHES "^(page|scale)$")
        label_slow(reports-${test})
    endif()
endforeach()
