# A library of somebody else's, which has its own zstd, fetches gpuprof, and is itself installed.
cmake_minimum_required(VERSION 3.22)
project(engine C)

set(ZSTD_BUILD_PROGRAMS OFF CACHE BOOL "")
set(ZSTD_BUILD_SHARED OFF CACHE BOOL "")
set(ZSTD_LEGACY_SUPPORT OFF CACHE BOOL "")
add_subdirectory(${ZSTD}/build/cmake zstd)

include(FetchContent)
FetchContent_Declare(gpuprof GIT_REPOSITORY ${FROM} GIT_TAG main)
FetchContent_MakeAvailable(gpuprof)

add_library(engine STATIC ../consumer.c)
target_compile_definitions(engine PRIVATE main=engine_main)
target_link_libraries(engine PUBLIC gpuprof::gpuprof_static)

install(TARGETS engine EXPORT engine-targets)
install(EXPORT engine-targets NAMESPACE engine:: DESTINATION lib/cmake/engine)
install(FILES engine-config.cmake DESTINATION lib/cmake/engine)
