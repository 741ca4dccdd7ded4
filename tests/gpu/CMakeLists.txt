set(gpu_programs cupti_contract counter_contract record_activity measuring harmless)
foreach(program ${gpu_programs})
    add_executable(${program} ${program}.cu)
endforeach()
foreach(program cupti_contract counter_contract record_activity)
    target_link_libraries(${program} PRIVATE CUDA::cupti)
endforeach()
foreach(program measuring harmless)
    target_link_libraries(${program} PRIVATE gpuprof::gpuprof)
endforeach()

# A folder that can be copied to a machine with nothing but a driver and CUPTI.
set(bundle ${PROJECT_BINARY_DIR}/gpu-check)
list(TRANSFORM gpu_programs REPLACE "(.+)" "$<TARGET_FILE:\\1>" OUTPUT_VARIABLE files)
add_custom_target(gpu-check-bundle ALL
    COMMAND ${CMAKE_COMMAND} -E make_directory ${bundle}
    COMMAND ${CMAKE_COMMAND} -E copy_if_different ${files} $<TARGET_FILE:quickstart>
            $<TARGET_SONAME_FILE:gpuprof> ${PROJECT_SOURCE_DIR}/tests/gpu-check.sh ${bundle}
    DEPENDS ${gpu_programs} quickstart)

add_test(NAME gpu-check COMMAND ${bundle}/gpu-check.sh ${PROJECT_BINARY_DIR}/gpu-check-logs)
set_tests_properties(gpu-check PROPERTIES SKIP_RETURN_CODE 77 RUN_SERIAL ON TIMEOUT 1800)
