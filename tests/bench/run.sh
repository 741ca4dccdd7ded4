#!/usr/bin/env bash
# Builds and runs the host benchmark. `tests/bench/run.sh --help` has the options.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
cmake -S "$root" -B "$root/build" >/dev/null
cmake --build "$root/build" --parallel "$(nproc)" --target host_bench python_package >&2
nvtx=$root/build/tests/bench/nvtx
[ -d "$nvtx" ] || python3 -m pip install --quiet --target "$nvtx" nvtx==0.2.17 >&2
exec python3 -B "$root/tests/bench/host/bench.py" --build "$root/build" "$@"
