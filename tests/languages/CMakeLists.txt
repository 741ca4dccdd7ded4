set(command_tests ${PROJECT_SOURCE_DIR}/tests/command)
set(settings
    PYTHONPATH=${command_tests}/run:${command_tests}/reports:${PROJECT_SOURCE_DIR}/examples
    GPUPROF=$<TARGET_FILE:gpuprof_command>
    LIBRARY=$<TARGET_FILE:gpuprof>
    SANITIZE=${GPUPROF_SANITIZE})
set(languages fortran)
# A sanitizer's runtime cannot be loaded into a running interpreter.
if(NOT GPUPROF_SANITIZE)
    list(APPEND languages python)
endif()
foreach(language ${languages})
    add_test(NAME language-${language}
             COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${language}.py)
    set_tests_properties(language-${language} PROPERTIES
        ENVIRONMENT "${settings}" SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
