#!/usr/bin/env bash
# Builds programs against a release, and runs them unchanged with today's shared library.
# usage: released.sh COMMIT LIBRARY FAKES_FOLDER [CMAKE_ARGUMENT]...
set -euo pipefail
commit=$1 library=$2 fakes=$3
root=$(cd "$(dirname "$0")/../.." && pwd)
if ! git -C "$root" cat-file -e "$commit^{commit}"; then
    echo "skipped: git does not have the release's commit"
    exit 77
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

git -C "$root" archive --prefix=release/ "$commit" | tar -x
cmake -S release -B out -DCMAKE_BUILD_TYPE=Debug -DGPUPROF_BUILD_TESTS=OFF "${@:4}" >/dev/null
cmake --build out --parallel 2 --target quickstart serving >/dev/null
cc -O2 -Irelease/include "$root/tests/package/released_program.c" -o program \
    -Lout/src -L"$fakes" -Wl,-rpath,"$work/out/src:$fakes",--no-as-needed -lgpuprof -lcupti -lcuda

exports() {
    nm -D --defined-only "$1" | awk '{sub(/@@/, "@", $3); print $3}' | sort
}

# The release runs them first, which shows that they ask only for what it gave.
run_programs() {
    rm -f serving.prom slow*.gpuprof
    ./program
    out/examples/quickstart | grep -F 'Records lost: 0'
    CUDA_VISIBLE_DEVICES='' out/examples/serving
    grep -E '^gpuprof_region_calls_total.*region="request".* 200$' serving.prom
    ls slow*.gpuprof
}

run_programs
exports out/src/libgpuprof.so.0 >released
exports "$library" | comm -23 released - | diff /dev/null -
ln -sf "$library" out/src/libgpuprof.so.0
run_programs
