if(TARGET checks)
    add_executable(test_fleet test_fleet.c)
    target_link_libraries(test_fleet PRIVATE test_clock checks)
    if(TARGET fake_cupti)
        target_link_libraries(test_fleet PRIVATE fake_cupti)
        target_compile_definitions(test_fleet PRIVATE WITH_GPU)
    endif()
    add_test(NAME fleet COMMAND test_fleet)
    set_tests_properties(fleet PROPERTIES TIMEOUT 600)
endif()

if(TARGET fake_cupti)
    add_executable(fleet_bench fleet_bench.c)
    target_include_directories(fleet_bench PRIVATE ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(fleet_bench PRIVATE gpuprof_static fake_cupti)
endif()

add_executable(timed_regions timed_regions.c)
target_link_libraries(timed_regions PRIVATE test_clock gpuprof_static)

add_test(NAME fleet-scraped COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_scraped.py
         $<TARGET_FILE:timed_regions>)
set_tests_properties(fleet-scraped PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 600)
label_slow(fleet-scraped)

add_test(NAME fleet-serving COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_serving.py
         $<TARGET_FILE:serving> $<TARGET_FILE:gpuprof_command>)
set_tests_properties(fleet-serving PROPERTIES TIMEOUT 600)
