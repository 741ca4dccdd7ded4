#!/usr/bin/env python3
"""What each profiler, and each part of one, adds to the same launch loops on a GPU.

Each row runs in a fresh process, in interleaved rounds, and must have recorded every kernel. A
process also times the loops before its profiler starts, so that each figure is a difference within
one process. liblaunch_loops.so must lie beside this file.
"""

import argparse
import ctypes
import importlib.util
import json
import os
import re
import resource
import statistics
import sys
import tempfile
import time
from collections import namedtuple
from functools import partial
from pathlib import Path

from rounds import cell, interleave, last_line_as_json

UNMARKED, HOST_REGION, TIMED_REGION, PAIR, CHECKED_PAIR, ROTATING_PAIR, POLLED_PAIR = range(7)
GRAPH_NODES = 100

# Each kernel spins for `ns`. With no threads, the kernels are the nodes of a graph.
Load = namedtuple("Load", "kernels ns threads repeats", defaults=[5])
LOADS = {
    "empty": Load(16000, 0, 1),
    "10 us": Load(4000, 10_000, 1),
    "1 ms": Load(50, 1_000_000, 1),
    "graph": Load(16000, 0, 0),
    "8 threads": Load(16000, 0, 8),
    "500 ms graph": Load(GRAPH_NODES, 5_000_000, 0, repeats=2),
    "from Python": Load(16000, 0, 1),
}
EVERY_LOOP = ("empty", "10 us", "1 ms", "graph", "8 threads")
EAGER = ("empty", "10 us", "1 ms", "8 threads")
GRAPHS = ("graph", "500 ms graph")
PYTHON = ("from Python",)

loops = None
switch_us = {}


def load_loops():
    global loops
    loops = ctypes.CDLL(str(Path(__file__).with_name("liblaunch_loops.so")))
    loops.run_launches.restype = loops.run_graphs.restype = ctypes.c_double
    loops.run_launches.argtypes = [ctypes.c_int, ctypes.c_uint64, ctypes.c_int, ctypes.c_int]
    loops.run_graphs.argtypes = [ctypes.c_int, ctypes.c_uint64]
    loops.gpuprof_count.restype = loops.count_bare_records.restype = ctypes.c_uint64
    loops.own_stream.restype = ctypes.c_void_p


def run_python_launches(count, mark):
    region, launch = None, loops.launch_one
    if mark != UNMARKED:
        import libgpuprof

        region = libgpuprof.region("launch", loops.own_stream() if mark == TIMED_REGION else None)
    began = time.perf_counter()
    for _ in range(count):
        if region is None:
            launch()
        else:
            with region:
                launch()
    loops.wait_for_launches()
    return time.perf_counter() - began


def time_load(name, mark):
    """Nanoseconds a kernel: the best of the repeats, since noise only adds."""
    load = LOADS[name]
    if name in PYTHON:
        run = partial(run_python_launches, load.kernels, mark)
    elif load.threads:
        run = partial(loops.run_launches, load.kernels, load.ns, load.threads, mark)
    else:
        run = partial(loops.run_graphs, load.kernels, load.ns)
    return min(run() for _ in range(load.repeats)) * 1e9 / load.kernels


def launched(loads, whole_graphs=False):
    """How many records the loads should give."""
    return sum(
        load.repeats * load.kernels // (GRAPH_NODES if whole_graphs and not load.threads else 1)
        for load in map(LOADS.get, loads)
    )


# Each profiler is a generator: it imports, yields, starts, yields, stops and produces its results,
# yields, and then yields the share of the kernels that they hold (None if it keeps none). Ours then
# leave the process as they found it.
def nothing(_folder, _loads):
    yield from (None, None, None, None)


def bare_callbacks(_folder, _loads, reads_names=False):
    yield
    yield loops.start_bare_callbacks(reads_names)
    yield from (None, None)
    loops.finalize_bare_cupti()


def bare_cupti(_folder, loads, callbacks=True, buffer_kib=256, flush_ms=0, event_times=False):
    yield
    if callbacks:
        loops.start_bare_callbacks(False)
    loops.start_bare_records(buffer_kib, flush_ms)
    yield event_times and loops.record_event_times()
    count = loops.count_bare_records()
    yield from (None, count / launched(loads) / (3 if event_times else 1))
    loops.finalize_bare_cupti()


def gpuprof(folder, loads, trace=False, **options):
    options |= {"output": f"{folder}/run.gpuprof"} if trace else {}
    variables = {f"GPUPROF_{name.upper()}": value for name, value in options.items()}
    os.environ.update(variables)
    yield
    yield loops.start_gpuprof()
    if options.get("kernels") == "off":
        count = loops.gpuprof_count(b"launch", b"event_ns.count")
    else:
        count = loops.gpuprof_count(None, b"kernels")
    yield from (None, count / launched(loads, options.get("graphs") == "whole"))
    loops.detach()
    for variable in variables:
        del os.environ[variable]


def stopped_gpuprof(_folder, _loads, detaches=False):
    """It traces a launch and stops, ten times, and is left stopped."""
    yield
    loops.start_gpuprof()
    calls = {
        "on": partial(loops.switch_kernels, True),
        "off": loops.detach if detaches else partial(loops.switch_kernels, False),
    }
    times = {name: [] for name in calls}
    for name, call in list(calls.items()) * 10:
        began = time.perf_counter()
        call()
        times[name].append(1e6 * (time.perf_counter() - began))
        loops.launch_one()
        loops.wait_for_launches()
    switch_us.update({name: statistics.median(each) for name, each in times.items()})
    yield
    count = loops.gpuprof_count(None, b"kernels")
    yield from (None, count / 10)
    loops.detach()


def kineto(folder, loads):
    import torch

    torch.cuda.synchronize()
    yield
    session = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    yield session.start()
    session.stop()
    yield session.export_chrome_trace(f"{folder}/trace.json")
    yield Path(folder, "trace.json").read_bytes().count(b'"cat": "kernel"') / launched(loads)


def proton(folder, loads):
    import torch
    import triton.profiler

    torch.cuda.synchronize()
    yield
    yield triton.profiler.start(f"{folder}/profile", backend="cupti")
    yield triton.profiler.finalize()

    def count(node):
        return node["metrics"].get("count", 0) + sum(map(count, node["children"]))

    yield count(json.loads(Path(folder, "profile.hatchet").read_text())[0]) / launched(loads)


def xla(folder, loads):
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    from jax._src.lib import _profiler

    jax.numpy.zeros(1).block_until_ready()
    yield
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    # Not stop_trace(), which also converts the results to JSON.
    session = _profiler.ProfilerSession(options)
    yield
    yield Path(folder, "trace.xplane.pb").write_bytes(session.stop())
    planes = jax.profiler.ProfileData.from_file(f"{folder}/trace.xplane.pb").planes
    lines = [line for plane in planes if plane.name.startswith("/device") for line in plane.lines]
    yield sum(
        1 for line in lines if line.name.startswith("Stream") for _ in line.events
    ) / launched(loads)


Row = namedtuple("Row", "profiler mark loads needs", defaults=[UNMARKED, ("empty",), None])
events_only = partial(gpuprof, kernels="off")
# The first rows are those of the targets, in case time runs out.
ROWS = {
    "no profiler": Row(nothing, loads=EVERY_LOOP),
    "bare CUPTI": Row(bare_cupti, loads=EVERY_LOOP),
    "gpuprof": Row(gpuprof, loads=EVERY_LOOP),
    "raw event pair": Row(nothing, PAIR, EAGER),
    "gpuprof, events only": Row(events_only, TIMED_REGION, EAGER),
    "gpuprof, events and kernels": Row(gpuprof, TIMED_REGION, EAGER),
    "gpuprof, events for 1 in 100": Row(partial(gpuprof, events_every="100"), TIMED_REGION),
    "gpuprof, trace file": Row(partial(gpuprof, trace=True)),
    "gpuprof, regions, trace file": Row(partial(gpuprof, trace=True), HOST_REGION, EVERY_LOOP),
    "gpuprof, switched off": Row(stopped_gpuprof),
    "gpuprof, detached": Row(partial(stopped_gpuprof, detaches=True)),
    "gpuprof, graphs by node": Row(gpuprof, loads=GRAPHS),
    "gpuprof, whole graphs": Row(partial(gpuprof, graphs="whole"), loads=GRAPHS),
    "gpuprof, native stacks": Row(partial(gpuprof, stacks="native")),
    "gpuprof, from Python": Row(gpuprof, loads=PYTHON),
    "gpuprof, Python stacks": Row(partial(gpuprof, stacks="python"), loads=PYTHON),
    "gpuprof, package's region": Row(gpuprof, HOST_REGION, PYTHON, "libgpuprof"),
    "gpuprof, package's timed region": Row(gpuprof, TIMED_REGION, PYTHON, "libgpuprof"),
    "bare records only": Row(partial(bare_cupti, callbacks=False)),
    "bare callbacks only": Row(bare_callbacks),
    "bare callbacks that read names": Row(partial(bare_callbacks, reads_names=True)),
    "bare CUPTI, flushes each 100 ms": Row(partial(bare_cupti, flush_ms=100)),
    "bare CUPTI, flushes each 25 ms": Row(partial(bare_cupti, flush_ms=25)),
    "bare CUPTI, buffers of 4 MiB": Row(partial(bare_cupti, buffer_kib=4096)),
    "raw pair, with driver checks": Row(nothing, CHECKED_PAIR),
    "raw pair, of 4,096 events": Row(nothing, ROTATING_PAIR),
    "raw pair, of 4,096, polled": Row(nothing, POLLED_PAIR),
    "bare CUPTI, raw pair": Row(bare_cupti, PAIR),
    "bare CUPTI, pair's times in records": Row(partial(bare_cupti, event_times=True), PAIR),
    "Kineto": Row(kineto, loads=EVERY_LOOP, needs="torch"),
    "Proton": Row(proton, loads=EVERY_LOOP, needs="triton"),
    "XLA": Row(xla, loads=EVERY_LOOP, needs="jax"),
}
# Each is the most that the first row may add to an empty kernel, in times what the second adds.
TARGETS = (("gpuprof, events only", "raw event pair", 0.6), ("gpuprof", "bare CUPTI", 1.05))


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(row, cleans_up=False):
    with tempfile.TemporaryDirectory() as folder:
        steps = row.profiler(folder, row.loads)
        next(steps)
        load_loops()
        before = {load: time_load(load, UNMARKED) for load in row.loads}
        memory = peak_megabytes()
        next(steps)
        result = {load: time_load(load, row.mark) - before[load] for load in row.loads}
        began = time.perf_counter()
        next(steps)
        result |= {
            "stop, ms": 1000 * (time.perf_counter() - began),
            "memory, MB": peak_megabytes() - memory,
            "file, kB": sum(file.stat().st_size for file in Path(folder).iterdir()) / 1e3,
            "recorded": next(steps),
        }
        result |= switch_us | {"unprofiled": before.get("empty")}
        switch_us.clear()
        if cleans_up:
            next(steps, None)
        return result


def measure_here(name, _seconds):
    return measure(ROWS[name]._replace(loads=("empty",)), cleans_up=True)


def can_alternate(row):
    """Other profilers do not give CUPTI back."""
    return "empty" in row.loads and not row.needs


def values(runs, key):
    return [run[key] for run in runs if run.get(key) is not None]


def print_table(results):
    plain = [ns for runs in results.values() for ns in values(runs, "unprofiled")]
    print(f"Added ns a kernel (an empty one takes {cell(plain)} ns), then costs for all its loops.")
    columns = [*LOADS, "stop, ms", "memory, MB", "file, kB"]
    print(f"{'':36}" + "".join(f"{heading:>13}" for heading in [*columns, "recorded"]))
    for name, runs in results.items():
        shares = values(runs, "recorded")
        cells = [cell(values(runs, key)) for key in columns]
        cells.append(f"{min(shares):.1%}" if shares else "")
        print(f"{name:36}" + "".join(f"{text:>13}" for text in cells))
    for name, runs in results.items():
        if values(runs, "off"):
            off, on = cell(values(runs, "off")), cell(values(runs, "on"))
            print(f"{name}: stopping takes {off} us, and starting again {on} us")


def print_targets(results):
    for name, baseline, target in TARGETS:
        ours, theirs = (values(results.get(each, []), "empty") for each in (name, baseline))
        if ours and theirs and statistics.median(theirs) > 0:
            ratio = statistics.median(ours) / statistics.median(theirs)
            verdict = "met" if ratio <= target else "MISSED"
            print(f"{name}: {ratio:.2f} times {baseline}; the target of {target} is {verdict}")


def measure_in_child(name, seconds):
    return last_line_as_json([sys.executable, __file__, "--measure", name], seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=335, help="the most that it may take")
    parser.add_argument("--only", default="", help="a regular expression for the rows' names")
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    parser.add_argument(
        "--alternate",
        action="store_true",
        help="time only empty kernels, in this one process, where many rounds fit",
    )
    asked = parser.parse_args()
    if asked.measure:
        return print(json.dumps(measure(ROWS[asked.measure])))
    names = [
        name
        for name, row in ROWS.items()
        if re.search(asked.only, name) and (not row.needs or importlib.util.find_spec(row.needs))
    ]
    if asked.alternate:
        names = [name for name in names if can_alternate(ROWS[name])]
        LOADS["empty"] = LOADS["empty"]._replace(kernels=8000, repeats=3)
    results, failed = interleave(
        names, measure_here if asked.alternate else measure_in_child, asked.rounds, asked.seconds
    )
    print_table(results)
    print_targets(results)
    lacking = [n for n in names if n in failed or set(values(results[n], "recorded")) - {1}]
    print(f"{len(names)} of {len(ROWS)} rows; failed or missed kernels: {lacking or 'none'}")
    return int(any("gpuprof" in name for name in lacking))


if __name__ == "__main__":
    sys.exit(main())
