# A project of somebody else's, which gets the library in the way that HOW names.
cmake_minimum_required(VERSION 3.22)
project(consumer C)

if(HOW STREQUAL find_package)
    find_package(gpuprof 0.1 REQUIRED)
elseif(HOW STREQUAL add_subdirectory)
    add_subdirectory(${FROM} gpuprof)
else()
    find_package(engine REQUIRED)
    add_executable(through_engine consumer.c)
    target_link_libraries(through_engine engine::engine)
endif()

add_executable(shared consumer.c)
target_link_libraries(shared gpuprof::gpuprof)
add_executable(static consumer.c)
target_link_libraries(static gpuprof::gpuprof_static)
