#!/usr/bin/env bash
# Installs what is missing, then builds and runs the tests.
# usage: run.sh [--all] [CMAKE_ARGUMENT]...
# --all adds the tests labelled slow, and the GPU checks.
set -euo pipefail
cd "$(dirname "$0")/.."
source src/cmake/setup.sh
install_packages "${build_packages[@]}" gfortran git libcmocka-dev libdw1 libunwind8 pkg-config python3-dev

target=quick_tests selection=(--label-exclude slow)
if [ "${1:-}" = --all ]; then
    target=all selection=()
    shift
fi
cmake -S . -B build "$@"
cmake --build build --parallel "$(nproc)" --target "$target" | sed '/^\[/d'
# Many of the tests spend their time asleep.
ctest --test-dir build --parallel $((3 * $(nproc))) --output-on-failure --no-tests=error \
    "${selection[@]}"
