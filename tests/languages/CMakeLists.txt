set(command_tests ${PROJECT_SOURCE_DIR}/tests/command)
set(packages ${CMAKE_CURRENT_BINARY_DIR}/packages)
set(settings
    PYTHONPATH=${command_tests}/run:${command_tests}/reports:${CMAKE_CURRENT_SOURCE_DIR}:${packages}
    PYTHONDONTWRITEBYTECODE=1
    GPUPROF=$<TARGET_FILE:gpuprof_command>
    LIBRARY=$<TARGET_FILE:gpuprof>
    SANITIZE=${GPUPROF_SANITIZE})
if(GPUPROF_HAVE_CUDA)
    list(APPEND settings FAKES=$<TARGET_FILE_DIR:fake_cupti>)
endif()

set(languages fortran)
# A sanitizer's runtime cannot be loaded into a running interpreter.
if(TARGET gpuprof_python AND NOT GPUPROF_SANITIZE)
    list(APPEND languages python_api python_suspending python_processes)
    add_custom_target(python_package ALL
        COMMAND ${CMAKE_COMMAND} -E rm -rf ${packages}
        COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --component python
                --prefix ${packages} >/dev/null)
    add_dependencies(python_package gpuprof_python)
elseif(NOT GPUPROF_SANITIZE)
    message(NOTICE "gpuprof: the Python package's tests are left out; they need python3-dev")
endif()
foreach(language ${languages})
    add_test(NAME language-${language}
             COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/test_${language}.py)
    set_tests_properties(language-${language} PROPERTIES
        ENVIRONMENT "${settings}" SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
