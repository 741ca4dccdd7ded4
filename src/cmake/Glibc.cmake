include(CheckCSourceCompiles)
check_c_source_compiles("
    #include <features.h>
    #if !__GLIBC_PREREQ(2, 28)
    #error
    #endif
    int main(void) { return 0; }" GPUPROF_HAVE_GLIBC_2_28)
if(NOT GPUPROF_HAVE_GLIBC_2_28)
    # So that it is checked again once the compiler is put right.
    unset(GPUPROF_HAVE_GLIBC_2_28 CACHE)
    message(FATAL_ERROR "gpuprof needs glibc 2.28 or later, and ${CMAKE_C_COMPILER} builds for an "
                        "older or another C library. With conda's compilers, install the package "
                        "sysroot_linux-64 or sysroot_linux-aarch64 of version 2.28 or later.")
endif()
