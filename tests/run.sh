#!/usr/bin/env bash
# Installs what is missing, then builds and runs the tests: plain, with ASan and UBSan, and with
# TSan. Arguments go to cmake.
set -euo pipefail
cd "$(dirname "$0")/.."
source src/cmake/setup.sh
install_packages "${build_packages[@]}" gfortran git libcmocka-dev pkg-config python3

# build_and_test FOLDER CMAKE_ARGUMENT...
build_and_test() {
    cmake -S . -B "$@"
    cmake --build "$1" --parallel "$(nproc)" >/dev/null
    ctest --test-dir "$1" --parallel "$(nproc)" --output-on-failure --no-tests=error
}

build_and_test build "$@"
build_and_test build/asan -DGPUPROF_SANITIZE=address,undefined "$@"
build_and_test build/tsan -DGPUPROF_SANITIZE=thread "$@"
