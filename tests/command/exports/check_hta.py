"""Holistic Trace Analysis reads the Chrome JSON. GPUPROF_HTA_PYTHON names a Python that has it."""

import importlib.util
import json
import os
import sys
from collections import Counter

if python := os.environ.pop("GPUPROF_HTA_PYTHON", None):
    os.execv(python, [python, *sys.argv])
os.environ["HTA_DISABLE_NS_ROUNDING"] = "1"

from traces import CATEGORIES, Script, expect, hostile, recorded, skip

if not importlib.util.find_spec("hta"):
    skip("Holistic Trace Analysis is not installed")

from hta.common.trace import parse_trace_file
from hta.trace_analysis import TraceAnalysis


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON")


def check_events(trace):
    """As parsed, since the analyses leave out the work that lies outside PyTorch's steps."""
    path = trace.export("json")
    expect(
        "lost", json.loads(path.read_text(), parse_constant=refuse)["gpuprof"]["lost"], trace.lost
    )
    _, events, symbols = parse_trace_file(str(path))
    categories = events["cat"].map(symbols.get_sym_table().__getitem__)
    for kind, category in CATEGORIES.items():
        durations = Counter(round(us * 1000) for us in events[categories == category]["dur"])
        expect(category, durations, Counter(each.ns for each in trace.of_kind(kind)))
    linked = events[categories.isin(CATEGORIES.values()) & (events["index_correlation"] > 0)]
    launches = events.loc[linked["index_correlation"]]
    delays = Counter(round(us * 1000) for us in linked["ts"].values - launches["ts"].values)
    expect(
        "delays", delays, Counter(o.delay_ns for o in trace.operations if o.delay_ns is not None)
    )
    expect("launches", launches["index"].nunique(), trace.launches)
    return TraceAnalysis(trace_dir=str(path.parent), include_last_profiler_step=True)


def steps():
    """As `gpuprof run` records PyTorch: the steps have lost their numbers."""
    trace = Script("steps")
    trace.begin(6)
    for time in range(0, 300_000, 100_000):
        trace.operation(b"gemm", time + 1000, time + 10_000, 40_000)
        trace.operation(
            b"Memcpy HtoD (Pinned -> Device)", time + 2000, time + 60_000, 2048, kind="memcpy"
        )
        trace.region((b"ProfilerStep",), time + 500, 90_000)
    trace.end(300_000)
    return trace.write()


analysis = check_events(steps())
expect("steps", analysis.get_profiler_steps(), [0, 1, 2])
breakdown = analysis.get_temporal_breakdown(visualize=False)
expect("rank and compute time", breakdown[["rank", "compute_time(us)"]].values.tolist(), [[6, 120]])
bandwidth = analysis.get_memory_bw_time_series(ranks=[6])[6]
expect("GB/s", bandwidth["memory_bw_gbps"].max(), 2)
expect("launches", len(analysis.get_cuda_kernel_launch_stats(ranks=[6], visualize=False)[6]), 6)

check_events(hostile())
for each in recorded():
    breakdown = check_events(each).get_temporal_breakdown(visualize=False)
    expect("there is compute time", breakdown["compute_time(us)"][0] > 0, True)
