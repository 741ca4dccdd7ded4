set(settings
    PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/command/run:${PROJECT_SOURCE_DIR}/tests/command/reports
    GPUPROF=$<TARGET_FILE:gpuprof_command>
    REQUESTS=$<TARGET_FILE:flight_requests>)
add_executable(flight_requests requests.c)
target_include_directories(flight_requests PRIVATE ../../support)
target_link_libraries(flight_requests PRIVATE gpuprof)
add_test(NAME flight-command COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_command.py)
set_tests_properties(flight-command PROPERTIES ENVIRONMENT "${settings}" TIMEOUT 600)

if(NOT TARGET checks OR NOT TARGET fake_cupti)
    return()
endif()

add_library(saved_files OBJECT saved_files.c)
target_link_libraries(saved_files PUBLIC checks fake_cupti)
target_link_options(saved_files INTERFACE LINKER:--wrap=write)
foreach(test saves triggers rotation own_files sudden_death hangs cut_regions full_tables)
    add_executable(test_flight_${test} test_${test}.c)
    target_link_libraries(test_flight_${test} PRIVATE saved_files)
    add_test(NAME flight-${test} COMMAND test_flight_${test})
    set_tests_properties(flight-${test} PROPERTIES TIMEOUT 600)
endforeach()
start_early(flight-sudden_death flight-triggers)
# The sanitizers make each process many times as costly.
if(GPUPROF_SANITIZE)
    target_compile_definitions(test_flight_sudden_death PRIVATE ONE_IN=5)
endif()
