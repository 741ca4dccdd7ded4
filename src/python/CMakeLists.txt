# The Python package. `cmake --install BUILD --component python --prefix FOLDER` puts it together.
file(GLOB native_sources CONFIGURE_DEPENDS *.c)
add_library(gpuprof_python MODULE ${native_sources})
target_include_directories(gpuprof_python SYSTEM PRIVATE ${Python3_INCLUDE_DIRS})
target_link_libraries(gpuprof_python PRIVATE gpuprof pthread)
set_target_properties(gpuprof_python PROPERTIES
    OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so C_VISIBILITY_PRESET hidden INSTALL_RPATH $ORIGIN)
add_dependencies(gpuprof_python gpuprof_command)

# A wheel holds no links, so the library goes in under the name by which it is loaded.
set(in_package DESTINATION libgpuprof COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS gpuprof_python gpuprof_command gpuprof_preload ${in_package})
install(PROGRAMS $<TARGET_FILE:gpuprof> RENAME $<TARGET_SONAME_FILE_NAME:gpuprof> ${in_package})
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${in_package})
if(TARGET gpuprof_zstd)
    install(FILES ${GPUPROF_ZSTD_LICENSE} RENAME LICENSE.zstd ${in_package})
endif()
install(DIRECTORY libgpuprof/ ${in_package} PATTERN __pycache__ EXCLUDE)
