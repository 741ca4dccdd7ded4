# A project of somebody else's, which gets the library in the way that HOW names.
cmake_minimum_required(VERSION 3.22)
project(consumer C)

if(HOW STREQUAL find_package)
    find_package(gpuprof 0.1 REQUIRED)
elseif(HOW STREQUAL add_subdirectory)
    add_subdirectory(${FROM} gpuprof)
else()
    include(FetchContent)
    FetchContent_Declare(gpuprof GIT_REPOSITORY ${FROM} GIT_TAG main)
    FetchContent_MakeAvailable(gpuprof)
endif()

add_executable(shared consumer.c)
target_link_libraries(shared gpuprof::gpuprof)
add_executable(static consumer.c)
target_link_libraries(static gpuprof::gpuprof_static)
