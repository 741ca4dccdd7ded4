#!/usr/bin/env bash
# Installs what is missing, builds the library and the example, and runs it.
set -euo pipefail
cd "$(dirname "$0")/.."
source src/cmake/setup.sh
install_packages "${build_packages[@]}"
cmake -S . -B build
cmake --build build --parallel "$(nproc)" --target quickstart gpuprof_static >/dev/null
echo
build/examples/quickstart
