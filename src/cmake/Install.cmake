include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/gpuprof)

install(TARGETS gpuprof gpuprof_static EXPORT gpuprof-targets)
install(TARGETS gpuprof_command)
install(TARGETS gpuprof_preload LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
# The Fortran module goes as source, since a .mod file suits only the compiler that made it.
install(DIRECTORY include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(EXPORT gpuprof-targets NAMESPACE gpuprof:: DESTINATION ${package_dir})

set(zstd_name zstd)
if(TARGET gpuprof_zstd)
    set(zstd_name gpuprof_zstd)
    install(TARGETS gpuprof_zstd)
    install(FILES ${GPUPROF_ZSTD_LICENSE} TYPE DOC RENAME LICENSE.zstd)
endif()

configure_file(src/cmake/gpuprof-config.cmake.in gpuprof-config.cmake @ONLY)
write_basic_package_version_file(gpuprof-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/gpuprof-config.cmake
              ${PROJECT_BINARY_DIR}/gpuprof-config-version.cmake DESTINATION ${package_dir})

# Relative, so that the file stays right under `cmake --install --prefix`.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(src/cmake/gpuprof.pc.in gpuprof.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/gpuprof.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
