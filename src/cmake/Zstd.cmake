# Sets GPUPROF_ZSTD_LIBRARY, a file or a target, and GPUPROF_ZSTD_INCLUDE_DIR. zstd comes from a
# parent project, or else from the system, or else from a download.

macro(gpuprof_use_parents_zstd)
    foreach(target zstd::libzstd_static libzstd_static zstd::libzstd zstd::libzstd_shared
            libzstd_shared)
        if(TARGET ${target})
            get_target_property(type ${target} TYPE)
            get_target_property(imported ${target} IMPORTED)
            # A system's static zstd is seldom fit for a shared library.
            if(imported AND type STREQUAL STATIC_LIBRARY AND TARGET zstd::libzstd_shared)
                continue()
            endif()
            set(GPUPROF_ZSTD_LIBRARY ${target})
            set(GPUPROF_ZSTD_INCLUDE_DIR $<TARGET_PROPERTY:${target},INTERFACE_INCLUDE_DIRECTORIES>)
            # Before 1.5.6, zstd's own targets do not name their headers.
            if(zstd_SOURCE_DIR)
                list(APPEND GPUPROF_ZSTD_INCLUDE_DIR ${zstd_SOURCE_DIR}/lib
                     ${zstd_SOURCE_DIR}/../../lib)
            endif()
            message(STATUS "gpuprof: using zstd from the target ${target}")
            return()
        endif()
    endforeach()
endmacro()

macro(gpuprof_use_systems_zstd)
    find_path(GPUPROF_ZSTD_INCLUDE_DIR zstd.h DOC "The folder of zstd's headers")
    find_library(GPUPROF_ZSTD_LIBRARY zstd DOC "zstd's library")
    if(GPUPROF_ZSTD_INCLUDE_DIR AND GPUPROF_ZSTD_LIBRARY)
        file(STRINGS ${GPUPROF_ZSTD_INCLUDE_DIR}/zstd.h lines REGEX "^#define ZSTD_VERSION_M")
        string(REGEX MATCHALL "[0-9]+" zstd_version "${lines}")
        list(JOIN zstd_version . zstd_version)
        if(zstd_version VERSION_GREATER_EQUAL 1.4)
            return()
        endif()
    endif()
endmacro()

if(NOT GPUPROF_DOWNLOAD_ZSTD)
    gpuprof_use_parents_zstd()
    gpuprof_use_systems_zstd()
    message(NOTICE "gpuprof: zstd 1.4 or later was not found with its headers, so it is downloaded. "
                   "With no network, set FETCHCONTENT_SOURCE_DIR_GPUPROF_ZSTD to its sources.")
endif()

include(FetchContent)
if(POLICY CMP0135)
    cmake_policy(SET CMP0135 NEW)
endif()
# The folder lib has no CMakeLists.txt, so zstd's own options and install rules stay out.
FetchContent_Declare(gpuprof_zstd
    URL https://github.com/facebook/zstd/releases/download/v1.5.7/zstd-1.5.7.tar.gz
    URL_HASH SHA256=eb33e51f49a15e023950cd7825ca74a4a2b43db8354825ac24fc1b7ee09e6fa3
    INACTIVITY_TIMEOUT 60
    SOURCE_SUBDIR lib)
FetchContent_MakeAvailable(gpuprof_zstd)

set(GPUPROF_ZSTD_INCLUDE_DIR ${gpuprof_zstd_SOURCE_DIR}/lib)
set(GPUPROF_ZSTD_LICENSE ${gpuprof_zstd_SOURCE_DIR}/LICENSE)
set(GPUPROF_ZSTD_LIBRARY gpuprof_zstd)
file(GLOB zstd_sources ${GPUPROF_ZSTD_INCLUDE_DIR}/common/*.c ${GPUPROF_ZSTD_INCLUDE_DIR}/*compress/*.c)
add_library(gpuprof_zstd STATIC ${zstd_sources})
set_target_properties(gpuprof_zstd PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_definitions(gpuprof_zstd PRIVATE ZSTD_DISABLE_ASM ZSTD_TRACE=0)
target_compile_options(gpuprof_zstd PRIVATE -w $<$<CONFIG:>:-O2>)
