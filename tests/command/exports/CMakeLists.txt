add_library(made_up_trace STATIC made_up_trace.c)
target_include_directories(made_up_trace PUBLIC . ${PROJECT_SOURCE_DIR}/src ../../support)
target_link_libraries(made_up_trace PUBLIC gpuprof_static)

add_executable(script_to_trace script_to_trace.c)
target_link_libraries(script_to_trace PRIVATE made_up_trace)

add_executable(export_through_api export_through_api.c)
target_link_libraries(export_through_api PRIVATE gpuprof)

set(settings
    PYTHONDONTWRITEBYTECODE=1
    GPUPROF_COMMAND=$<TARGET_FILE:gpuprof_command>
    GPUPROF_SCRIPT_TO_TRACE=$<TARGET_FILE:script_to_trace>
    GPUPROF_EXPORT_THROUGH_API=$<TARGET_FILE:export_through_api>
    GPUPROF_WORKLOADS=${GPUPROF_WORKLOADS})
if(TARGET replay)
    list(APPEND settings GPUPROF_REPLAY=$<TARGET_FILE:replay>)
endif()

foreach(subject perfetto hta pprof prometheus csv command api)
    add_test(NAME export-${subject} COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/check_${subject}.py)
    set_tests_properties(export-${subject} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${settings}")
endforeach()
# Other programs read these, and take their time.
label_slow(export-perfetto export-hta export-pprof export-prometheus)
