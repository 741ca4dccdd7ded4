# Compiled once, for both libraries.
file(GLOB sources CONFIGURE_DEPENDS
     core/*.c record/*.c cuda/*.c collect/*.c analysis/*/*.c trace/*.c export/*.c report/*.c
     services/*.c runtime/*.c inject/*.c)
if(GPUPROF_HAVE_CUDA)
    file(GLOB more_sources CONFIGURE_DEPENDS cuda/toolkit/*.c)
else()
    set_property(SOURCE cuda/absent.c APPEND PROPERTY COMPILE_DEFINITIONS PROFI_WITHOUT_TOOLKIT)
endif()
if(GPUPROF_HAVE_PROFILING)
    file(GLOB profiling_sources CONFIGURE_DEPENDS cuda/profiling/*.c)
    # For the stand-in of a C++ header that CUPTI includes.
    set_source_files_properties(${profiling_sources} PROPERTIES
        INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/cuda/profiling)
else()
    set_property(SOURCE cuda/absent.c APPEND PROPERTY COMPILE_DEFINITIONS PROFI_WITHOUT_PROFILING)
endif()
add_library(gpuprof_objects OBJECT ${sources} ${more_sources} ${profiling_sources})
target_include_directories(gpuprof_objects SYSTEM PRIVATE
    ${GPUPROF_CUDA_INCLUDE_DIRS} ${GPUPROF_ZSTD_INCLUDE_DIR})
target_include_directories(gpuprof_objects PRIVATE . ../include)
set_target_properties(gpuprof_objects PROPERTIES
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
# A parent project with no build type must not get a slow profiler.
target_compile_options(gpuprof_objects PRIVATE $<$<CONFIG:>:-O2> -fno-plt)
# Without this, the collector cannot prefetch a log for writing.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    target_compile_options(gpuprof_objects PRIVATE -mprfchw)
endif()

add_library(gpuprof SHARED $<TARGET_OBJECTS:gpuprof_objects>)
add_library(gpuprof_static STATIC $<TARGET_OBJECTS:gpuprof_objects>)
foreach(library gpuprof gpuprof_static)
    add_library(gpuprof::${library} ALIAS ${library})
    set_target_properties(${library} PROPERTIES OUTPUT_NAME gpuprof)
    target_include_directories(${library} INTERFACE
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    target_link_libraries(${library} PRIVATE pthread dl m $<BUILD_INTERFACE:${GPUPROF_ZSTD_LIBRARY}>)
endforeach()
# The installed package finds zstd where it is used; see gpuprof-config.cmake.in.
target_link_libraries(gpuprof_static INTERFACE $<INSTALL_INTERFACE:$<LINK_ONLY:gpuprof::zstd>>)

set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/gpuprof.map)
set_target_properties(gpuprof PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${version_script})
target_link_options(gpuprof PRIVATE LINKER:--version-script=${version_script})

# `gpuprof run` preloads this into every child, sanitized or not.
add_library(gpuprof_preload MODULE preload/preload.c)
target_include_directories(gpuprof_preload PRIVATE .)
target_compile_options(gpuprof_preload PRIVATE -fno-sanitize=all)
target_link_options(gpuprof_preload PRIVATE -fno-sanitize=all LINKER:-z,now)
target_link_libraries(gpuprof_preload PRIVATE dl)

file(GLOB command_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(gpuprof_command ${command_sources})
target_include_directories(gpuprof_command PRIVATE .)
target_link_libraries(gpuprof_command PRIVATE gpuprof_static m)
set_target_properties(gpuprof_command PROPERTIES
    OUTPUT_NAME gpuprof RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# `gpuprof run` injects the shared library, which it finds from its own place.
file(RELATIVE_PATH command_to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(gpuprof_command PRIVATE
    INSTALLED_LIBRARY_FOLDER="${command_to_library}" LIBRARY_FILE="$<TARGET_SONAME_FILE_NAME:gpuprof>"
    PRELOAD_FILE="$<TARGET_FILE_NAME:gpuprof_preload>")
add_dependencies(gpuprof_command gpuprof gpuprof_preload)

# The assembler embeds the files of the HTML report.
file(GLOB page_files CONFIGURE_DEPENDS report/page/*)
set_source_files_properties(report/page.c PROPERTIES OBJECT_DEPENDS "${page_files}"
    COMPILE_DEFINITIONS PAGE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/report/page")
