cmake_minimum_required(VERSION 3.22)

file(STRINGS include/gpuprof.h version_lines REGEX "^#define PROF_VERSION_")
string(REGEX MATCHALL "[0-9]+" version "${version_lines}")
list(JOIN version . version)
project(gpuprof VERSION ${version} LANGUAGES C
        DESCRIPTION "An embeddable profiler for CUDA programs")

option(GPUPROF_CUDA "Use the CUDA Toolkit if it is found" ON)
option(GPUPROF_BUILD_TESTS "Build the tests and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(GPUPROF_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(GPUPROF_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(GPUPROF_WERROR "Treat warnings as errors" OFF)
set(GPUPROF_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Flags.cmake)
include(cmake/Cuda.cmake)

add_subdirectory(src)
if(GPUPROF_INSTALL)
    include(cmake/Install.cmake)
endif()
if(GPUPROF_BUILD_EXAMPLES OR GPUPROF_BUILD_TESTS)
    add_subdirectory(examples)
endif()
if(GPUPROF_BUILD_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
