#!/usr/bin/env bash
# Builds and runs the host benchmark. `tests/bench/run.sh --help` has the options.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
cmake -S "$root" -B "$root/build" >/dev/null
cmake --build "$root/build" --parallel "$(nproc)" --target host_bench >&2
exec python3 -B "$root/tests/bench/host/bench.py" --build "$root/build" "$@"
