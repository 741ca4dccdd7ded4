add_executable(record_rounds record_rounds.c)
target_link_libraries(record_rounds PRIVATE gpuprof)

# These two have the table of a later release in place of the library's.
add_executable(later_release later_release.c later_kinds.c)
target_link_libraries(later_release PRIVATE made_up_trace)
add_executable(garbled_later_blocks garbled_blocks.c later_kinds.c)

add_executable(garbled_blocks garbled_blocks.c)
foreach(program garbled_blocks garbled_later_blocks)
    target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR}/src ../../support)
    target_include_directories(${program} SYSTEM PRIVATE ${GPUPROF_ZSTD_INCLUDE_DIR})
    target_link_libraries(${program} PRIVATE gpuprof_static ${GPUPROF_ZSTD_LIBRARY})
endforeach()
add_test(NAME traces-garbled COMMAND garbled_blocks ${CMAKE_CURRENT_SOURCE_DIR}/v1.gpuprof)
add_test(NAME traces-garbled-later COMMAND sh -c
    "$<TARGET_FILE:later_release> later.gpuprof 1 && $<TARGET_FILE:garbled_later_blocks> later.gpuprof")

add_executable(second_reads second_reads.c)
target_link_libraries(second_reads PRIVATE made_up_trace)
target_link_options(second_reads PRIVATE LINKER:--wrap=reallocarray)
add_test(NAME traces-second-reads COMMAND second_reads)

add_executable(live_and_saved live_and_saved.c)
target_link_libraries(live_and_saved PRIVATE gpuprof)
if(TARGET fake_cupti)
    target_compile_definitions(live_and_saved PRIVATE WITH_GPU)
    target_link_libraries(live_and_saved PRIVATE fake_cupti)
endif()

set(settings
    PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/../run:${CMAKE_CURRENT_SOURCE_DIR}/../reports
    GPUPROF=$<TARGET_FILE:gpuprof_command>
    RECORD_ROUNDS=$<TARGET_FILE:record_rounds>
    LIVE_AND_SAVED=$<TARGET_FILE:live_and_saved>
    LATER_RELEASE=$<TARGET_FILE:later_release>
    SANITIZE=${GPUPROF_SANITIZE})
foreach(test stored damage writing api)
    add_test(NAME traces-${test} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${test}.py)
    set_tests_properties(traces-${test} PROPERTIES ENVIRONMENT "${settings}" TIMEOUT 300)
endforeach()
