#!/usr/bin/env bash
# Runs every GPU test and example, each in its own process and under its own time limit.
set -u

usage() {
    cat <<TEXT
usage: gpu-check.sh [--bin FOLDER] [--only PATTERN] [LOG_FOLDER]

  --bin FOLDER    the built checks; default: beside this script, else build/gpu-check
  --only PATTERN  run the checks whose names match this extended regular expression
  LOG_FOLDER      gets each check's output and the recordings; default: gpu-check-logs

Exits 0 if all pass, 1 if any fails, and 77 without a GPU.
TEXT
}

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
bin=$here
[ -x "$bin/measuring" ] || bin=$here/../build/gpu-check
only=.
logs="gpu-check-logs"
while [ $# -gt 0 ]; do
    case $1 in
    --bin) bin=${2:?needs a folder} && shift ;;
    --only) only=${2:?needs a pattern} && shift ;;
    -h | --help) usage && exit 0 ;;
    -*) usage >&2 && exit 2 ;;
    *) logs=$1 ;;
    esac
    shift
done

if ! gpu=$(nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>/dev/null) ||
    [ -z "$gpu" ]; then
    echo "gpu-check: skipped, since there is no NVIDIA GPU here"
    exit 77
fi
if [ ! -x "$bin/measuring" ]; then
    echo "gpu-check: no checks in $bin; build the project with nvcc, or use --bin" >&2
    exit 2
fi
mkdir -p "$logs" || exit 2

cupti_folder() {
    local root file
    for root in "${CUDA_HOME:-}" /usr/local/cuda \
        "$(python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))' 2>/dev/null)"; do
        for file in "$root"/{lib64,extras/CUPTI/lib64,nvidia/*/lib}/libcupti.so.*; do
            [ -n "$root" ] && [ -e "$file" ] && dirname "$file" && return
        done
    done
}
LD_LIBRARY_PATH=$bin${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
cupti=$(cupti_folder)
export LD_LIBRARY_PATH=$LD_LIBRARY_PATH${cupti:+:$cupti}

passed=0 failed=0 skipped=0
say() { printf '%s\n' "$1" | tee -a "$logs/summary.txt"; }

# check NAME SECONDS COMMAND...
check() {
    local name=$1 limit=$2 log=$logs/${1//\//.}.log began=$SECONDS result
    shift 2
    [[ $name =~ $only ]] || return 0
    if command -v "$1" >/dev/null || [[ $1 == */* ]]; then
        timeout --kill-after=5 "$limit" "$@" >"$log" 2>&1 </dev/null
    else
        echo "$1 is not installed" >"$log"
        (exit 77)
    fi
    case $? in
    0) result=pass passed=$((passed + 1)) ;;
    77) result=skip skipped=$((skipped + 1)) ;;
    124 | 137) result=TIME failed=$((failed + 1)) ;;
    *) result=FAIL failed=$((failed + 1)) ;;
    esac
    say "$(printf '%s %3ds %-36s %.100s' $result $((SECONDS - began)) "$name" "$(tail -n 1 "$log")")"
}

# A program with no argument lists its checks. One that cannot is a failure too.
check_all() {
    local program=$1 limit=$2 names name
    names=$("$bin/$program") || check "$program" 5 "$bin/$program"
    for name in $names; do
        check "$program/$name" "$limit" "$bin/$program" "$name" "$logs"
    done
}

: >"$logs/summary.txt"
say "$gpu"
check_all cupti_contract 30
check_all counter_contract 60
check_all record_activity 30
check_all measuring 60
check_all graph_regions 60
check_all shared_events 60
check_all harmless 60
check_all faults 180
check_all counting 60
check_all lines 60
check command/doctor 30 "$bin/gpuprof" doctor
check command/metrics 30 "$bin/gpuprof" metrics --presets
for example in quickstart autotune monitor timeline; do
    check "example/$example" 30 "$bin/$example"
    check "sanitizer/$example" 120 compute-sanitizer --error-exitcode 1 "$bin/$example"
done
check example/serving 60 env -C "$logs" "$(realpath "$bin")/serving"
check example/under-gpuprof-run 30 "$bin/gpuprof" run -o "$logs/quickstart.gpuprof" "$bin/quickstart"
check example/kernel-counters 60 "$bin/gpuprof" run -o "$logs/counters.gpuprof" \
    --metrics default --kernel saxpy "$bin/quickstart"
check_all frameworks.py 120
check lines/torch 120 "$bin/torch_lines.py" "$logs"
check benchmark/launches 240 "$bin/gpu_bench.py"
check benchmark/transformer 120 "$bin/torch_bench.py"
say "$passed passed, $failed failed, $skipped skipped"
[ $failed -eq 0 ] && [ $passed -gt 0 ]
