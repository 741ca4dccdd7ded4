# Compiled once, for both libraries.
add_library(gpuprof_objects OBJECT
    core/buffer.c core/clock.c core/clock_source.c core/counter.c core/map.c core/names.c
    core/paths.c core/pool.c core/sample.c core/status.c core/text.c core/thread.c core/vector.c
    record/gate.c record/log.c record/recorder.c
    cuda/batches.c cuda/pairs.c cuda/poller.c cuda/process.c
    collect/collector.c collect/instances.c collect/join.c collect/lane_regions.c collect/lanes.c
    collect/launches.c
    analysis/busy.c analysis/demangle.c analysis/distribution.c analysis/histogram.c
    analysis/kernel_totals.c analysis/region_totals.c analysis/report_json.c analysis/report_text.c
    analysis/totals.c analysis/units.c analysis/views.c
    runtime/api.c runtime/interval.c runtime/lifecycle.c runtime/options.c runtime/reading.c
    runtime/regions.c runtime/reporting.c runtime/run.c runtime/subscribers.c runtime/timer.c)
if(GPUPROF_HAVE_CUDA)
    target_sources(gpuprof_objects PRIVATE
        cuda/callbacks.c cuda/cupti_library.c cuda/decode.c cuda/driver.c cuda/events.c
        cuda/tracing.c)
    target_include_directories(gpuprof_objects SYSTEM PRIVATE ${GPUPROF_CUDA_INCLUDE_DIRS})
else()
    target_sources(gpuprof_objects PRIVATE cuda/absent.c)
endif()
target_include_directories(gpuprof_objects PRIVATE . ../include)
set_target_properties(gpuprof_objects PROPERTIES
    POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
# The collector's files become one unit, so that its inner loop has no calls.
set_source_files_properties(collect/instances.c collect/join.c collect/lane_regions.c
    collect/lanes.c collect/launches.c PROPERTIES UNITY_GROUP collector)
set_target_properties(gpuprof_objects PROPERTIES UNITY_BUILD ${GPUPROF_UNITY} UNITY_BUILD_MODE GROUP)
# A parent project with no build type must not get a slow profiler.
target_compile_options(gpuprof_objects PRIVATE $<$<CONFIG:>:-O2> -fno-plt)
# Pairing 8-byte fields into vectors stalls on the narrow stores that have just filled them.
target_compile_options(gpuprof_objects PRIVATE -fno-tree-slp-vectorize)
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
    # libstdc++ is for its demangler.
    target_link_libraries(${library} PRIVATE pthread dl stdc++)
endforeach()

set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/gpuprof.map)
set_target_properties(gpuprof PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${version_script})
target_link_options(gpuprof PRIVATE LINKER:--version-script=${version_script})
