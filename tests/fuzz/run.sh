#!/usr/bin/env bash
# Builds the fuzzers, makes their seeds, and runs them one at a time under a memory cap.
# usage: run.sh [SECONDS [trace|activity|options|names]...]
# Without SECONDS, each makes a fixed number of runs from a fixed seed. With it, each goes on from
# its corpus in build/fuzz/corpus. An input that fails is left in build/fuzz/found; once it is
# mended, put it in tests/fuzz/found.
set -euo pipefail
cd "$(dirname "$0")/../.."
root=$PWD build=$PWD/build/fuzz seconds=${1:-}
declare -A runs=([trace]=8000 [activity]=10000 [options]=100000 [names]=100000)
targets=("${@:2}")
[ $# -gt 1 ] || targets=(trace activity options names)
[[ $seconds =~ ^([1-9][0-9]*)?$ && " ${targets[*]}" =~ ^( (trace|activity|options|names))+$ ]] || {
    echo "usage: $0 [SECONDS [trace|activity|options|names]...]" >&2
    exit 2
}
source src/cmake/setup.sh
install_packages "${build_packages[@]}" clang libclang-rt-dev llvm libcmocka-dev python3

# These tests' runs, the H100's recording among them, are the trace reader's seeds.
recorders=(activity_recording derived report gauges spans)
cmake -S . -B "$build" -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=None -DGPUPROF_FUZZ=ON \
    -DCMAKE_C_FLAGS='-O1 -w -fsanitize=fuzzer-no-link' -DGPUPROF_SANITIZE=address,undefined >/dev/null
cmake --build "$build" --parallel "$(nproc)" \
    --target "${targets[@]/#/fuzz_}" trace_seeds "${recorders[@]/#/test_}" >/dev/null

cd "$build"
rm -rf seeds
mkdir -p seeds/{trace,recorded} found
python3 "$root/tests/fuzz/make_seeds.py" seeds
for test in "${recorders[@]}"; do
    # Its trace is a seed whether or not it passes, which is for ctest to say.
    GPUPROF_OUTPUT=seeds/recorded/$test "tests/unit/test_$test" &>"seeds/$test.log" || true
done
GPUPROF_STACKS=native GPUPROF_OUTPUT=seeds/recorded/stacks tests/unit/test_derived &>seeds/stacks.log || true
(cd seeds/trace && "$build/tests/fuzz/trace_seeds" "$root"/tests/command/traces/*.gpuprof ../recorded/*)

for target in "${targets[@]}"; do
    corpus=corpus/$target length=(-max_total_time="$seconds")
    [ -n "$seconds" ] || corpus=seeds/$target length=(-seed=1 -runs="${runs[$target]}")
    mkdir -p "$corpus"
    # The default quarantine of 256 MiB would be most of what the cap measures.
    if ! ASAN_OPTIONS=quarantine_size_mb=32 "tests/fuzz/fuzz_$target" "$corpus" "seeds/$target" \
        "${length[@]}" -max_len=4096 -rss_limit_mb=512 -timeout=20 -print_final_stats=1 \
        -artifact_prefix="found/$target-" 2>"$target.log"; then
        grep -v '^#[0-9]' "$target.log" | tail -n 100
        exit 1
    fi
    awk -v target="$target" '$2 == "DONE" {runs = substr($1, 2); edges = $4} /peak_rss_mb/ {
        print target ": " runs " runs, " edges " edges, at most " $2 " MiB"}' "$target.log"
done
