# They carry the real names, so a test that links them makes the library's loader find them.
add_library(fake_cuda SHARED fake_cuda.c)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_include_directories(fake_cuda INTERFACE .)

add_library(fake_cupti SHARED fake_cupti.c real_cupti.c)
set_target_properties(fake_cupti PROPERTIES OUTPUT_NAME cupti SOVERSION 13)
target_compile_definitions(fake_cupti PRIVATE REAL_CUPTI="${GPUPROF_CUPTI_LIBRARY}")
target_link_libraries(fake_cupti PUBLIC fake_cuda)

foreach(fake fake_cuda fake_cupti)
    target_include_directories(${fake} SYSTEM PRIVATE ${GPUPROF_CUDA_INCLUDE_DIRS})
    target_link_libraries(${fake} PRIVATE pthread dl)
    # LeakSanitizer crashes on thread-local storage that is allocated late.
    target_compile_options(${fake} PRIVATE -ftls-model=initial-exec)
    target_link_options(${fake} INTERFACE LINKER:--no-as-needed)
endforeach()
