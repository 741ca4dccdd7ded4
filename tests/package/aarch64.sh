#!/usr/bin/env bash
# Cross-builds for aarch64, with CUDA 13's wheels and zstd linked in, and tests under qemu.
# usage: aarch64.sh TOOLS_FOLDER PREFIX
# Left out are the longest tests, and those that execute a program of their own or start a thread
# after a fork, which qemu alone cannot do.
set -euo pipefail
tools=$1 prefix=$2 out=$1/aarch64
root=$(cd "$(dirname "$0")/../.." && pwd)
units=(buffers statistics samples options regions report threads gauges events operations model
    cost_control measure derived device_memory nvml old_cupti activity_recording)

cmake -S "$root" -B "$out" -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS='-O1 -DZSTD_NO_INLINE' -DGPUPROF_WERROR=ON \
    -DCMAKE_PREFIX_PATH="$tools/arm64/usr" -DCMAKE_DISABLE_FIND_PACKAGE_Python3=ON \
    -DGPUPROF_DOWNLOAD_ZSTD=ON -DFETCHCONTENT_SOURCE_DIR_GPUPROF_ZSTD="$tools/zstd" \
    -DCUDAToolkit_ROOT="$tools/cuda13/nvidia/cu13" | grep 'building with CUDA 13.0'
cmake --build "$out" --parallel "$(nproc)" --target "${units[@]/#/test_}" gpuprof_command endings \
    stacks_{native,linked,linked_static,plugin_a,plugin_b,other_python} | sed '/^\[/d'
ctest --test-dir "$out" --parallel "$(nproc)" --output-on-failure --no-tests=error \
    --tests-regex "^($(IFS='|' && echo "${units[*]}"))\$"
cmake --install "$out" --prefix "$prefix" >/dev/null

# Sets the variable $1 to a script that runs the program $2 under qemu.
emulate() {
    local libraries=$tools/arm64/usr/lib/aarch64-linux-gnu:$tools/arm64/lib/aarch64-linux-gnu
    printf '#!/bin/sh\nexec qemu-aarch64 -0 "%s" -E "LD_LIBRARY_PATH=%s" -E "PYTHONHOME=%s" "%s" "$@"\n' \
        "$out/$1" "$libraries" "$tools/arm64/usr" "$2" >"$out/$1"
    chmod +x "$out/$1"
    export "$1=$out/$1"
}

built=$out/tests/command tests=$root/tests/command
emulate GPUPROF "$prefix/bin/gpuprof"
emulate PYTHON "$tools/arm64/usr/bin/python3"
emulate ENDINGS "$built/run/endings"
emulate NATIVE "$built/stacks/stacks_native"
emulate LINKED "$built/stacks/stacks_linked"
emulate LINKED_STATIC "$built/stacks/stacks_linked_static"
export PYTHONPATH=$tests/run:$tests/reports SANITIZE='' LIBRARY=$out/src/libgpuprof.so.0 \
    TEST_GPU=$built/stacks/libcudart-test.so PLUGIN_A=$built/stacks/libstacks_plugin_a.so \
    PLUGIN_B=$built/stacks/libstacks_plugin_b.so OTHER_PYTHON=$built/stacks/libstacks_other_python.so
python3 -B "$tests/stacks/test_python.py" -k plain_code -k small_stacks
python3 -B "$tests/stacks/test_native.py" -k inlining -k each_others_addresses -k its_own_lines
python3 -B "$tests/run/test_endings.py" -k skip_the_exit_handlers -k failed_exec -k unhandled_signals

# The library switches to a stack of its own. The test that has these two also waits for the
# process's last thread, which is qemu's.
for way in small_stack fiber; do
    GPUPROF_OUTPUT=t.gpuprof "$ENDINGS" $way
    "$GPUPROF" report t.gpuprof | grep -E '^ +20 .* task$'
done
