"""Replays each workload in a folder and compares every figure with its .expected.json, and
the live report with that of the saved trace."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

SKIPPED = 77
MOST_BYTES_PER_OPERATION = 12


def figures(report, expected):
    """The report, rearranged as the expected file is."""
    totals = report["totals"]
    kernels = {row["symbol"]: row for row in report["kernels"]}
    result = {
        kind: {"count": totals[f"{kind}s"], "total_ns": totals[f"{kind}_ns"]}
        for kind in ("kernel", "memcpy", "memset")
    }
    for kind in ("memcpy", "memset"):
        result[kind]["total_bytes"] = totals[f"{kind}_bytes"]
    result["distinct_kernel_names"] = len(kernels)
    result["top_kernels"] = [
        {"name": row["symbol"], "count": row["calls"]}
        | {f"{part}_ns": row[f"gpu_ns.{part}"] for part in ("total", "min", "max")}
        for row in report["kernels"][: len(expected["top_kernels"])]
    ]
    result["regions"] = {
        row["name"]: {
            "instances": row["calls"],
            "gpu_count": row["operations"],
            "gpu_total_ns": row["gpu_ns.total"],
        }
        for row in report["regions"]
    }
    result["device_busy_ns"] = {str(row["id"]): row["busy_ns"] for row in report["devices"]}
    return result


def play(replay, command, packed, seed):
    """Returns the live report, the saved trace's report, and that trace's size."""
    with tempfile.TemporaryDirectory() as folder:
        table, trace = Path(folder, "workload.tsv"), Path(folder, "workload.gpuprof")
        table.write_bytes(gzip.decompress(packed.read_bytes()))
        environment = os.environ | {"GPUPROF_TEST_SEED": str(seed)}
        report = json.loads(subprocess.check_output([replay, table, trace], env=environment))
        saved = json.loads(subprocess.check_output([command, "report", "--json", trace]))
        return report, saved, trace.stat().st_size


def check(replay, command, packed, seed):
    expected_file = packed.with_name(packed.name.replace("tsv.gz", "expected.json"))
    expected = json.loads(expected_file.read_text())
    del expected["dropped_gpu_events_without_launch"]
    report, saved, trace_bytes = play(replay, command, packed, seed)
    size = trace_bytes / sum(expected[kind]["count"] for kind in ("kernel", "memcpy", "memset"))
    got = figures(report, expected)
    wrong = [key for key in expected if got[key] != expected[key]]
    if report["totals"]["lost"] or report["pending"]:
        wrong.append("lost or pending")
    wrong += [f"the trace's {key}" for key in report if saved[key] != report[key]]
    # Blocks are also cut by age, so a replay that a sanitizer slows has more of them.
    if size > MOST_BYTES_PER_OPERATION and not os.environ.get("SANITIZE"):
        wrong.append("the trace's size")
    verdict = "wrong: " + ", ".join(wrong) if wrong else "exact"
    print(f"{packed.name}, seed {seed}: {verdict}; {size:.1f} bytes an operation")
    return not wrong


def main(replay, command, folder):
    workloads = sorted(Path(folder).glob("*.tsv.gz"))
    if not workloads:
        print(f"skipped: no workloads in {folder}")
        return SKIPPED
    # An odd seed makes the fake share its buffers between threads.
    results = [check(replay, command, packed, seed) for packed in workloads for seed in (0, 1)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
