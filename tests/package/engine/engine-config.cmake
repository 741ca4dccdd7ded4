include(CMakeFindDependencyMacro)
find_dependency(gpuprof)
include("${CMAKE_CURRENT_LIST_DIR}/engine-targets.cmake")
