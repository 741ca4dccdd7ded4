include("${CMAKE_CURRENT_LIST_DIR}/gpuprof-targets.cmake")
