#!/usr/bin/env python3
"""What each profiler adds to the same launch loops on a GPU.

Each runs in a fresh process, in interleaved rounds, and must have recorded every kernel. A process
also times the loops before its profiler starts, so that each figure is a difference within one
process. usage: gpu_bench.py [ROUNDS]; liblaunch_loops.so and libplain_launch_loops.so must lie
beside this file. The second shares no events, and asks the driver about each step.
"""

import ctypes
import importlib.util
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

UNMARKED, EVENT_PAIR, HOST_REGION, TIMED_REGION = range(4)
REPEATS = 5
# name: kernels, nanoseconds each, threads (0 replays a graph)
LOADS = {
    "empty": (16000, 0, 1),
    "10 us": (4000, 10_000, 1),
    "1 ms": (50, 1_000_000, 1),
    "graph": (16000, 0, 0),
    "8 threads": (16000, 0, 8),
}

loops = None


def load_loops(plain_events):
    global loops
    name = "libplain_launch_loops.so" if plain_events else "liblaunch_loops.so"
    loops = ctypes.CDLL(str(Path(__file__).with_name(name)))
    loops.run_launches.restype = loops.run_graphs.restype = ctypes.c_double
    loops.run_launches.argtypes = [ctypes.c_int, ctypes.c_uint64, ctypes.c_int, ctypes.c_int]


def time_loads(mark):
    """Nanoseconds a kernel for each load: the best of the repeats, since noise only adds."""
    times = {}
    for name, (count, ns, threads) in LOADS.items():
        if threads:
            runs = [loops.run_launches(count, ns, threads, mark) for _ in range(REPEATS)]
        else:
            runs = [loops.run_graphs(count) for _ in range(REPEATS)]
        times[name] = min(runs) * 1e9 / count
    return times


# Each profiler is a generator: it imports, yields its mark, starts, yields, stops and produces its
# results, yields, and then yields how many kernels they hold (None if it keeps none).
def nothing(_folder, mark=UNMARKED):
    yield mark
    yield from (None, None, None)


def bare_cupti(_folder):
    yield UNMARKED
    yield loops.start_bare_cupti()
    count = loops.bare_cupti_kernels()
    yield from (None, count)


def gpuprof(folder, mark=UNMARKED, trace=False):
    yield mark
    yield loops.start_gpuprof(f"{folder}/run.gpuprof".encode() if trace else None, 1, 0)
    count = loops.gpuprof_count(None, b"kernels")
    yield from (None, count)


def gpuprof_events(_folder):
    yield TIMED_REGION
    yield loops.start_gpuprof(None, 0, 0)
    count = loops.gpuprof_count(b"launch", b"event_ns.count")
    yield from (None, count + REPEATS * LOADS["graph"][0])  # the graphs are in no region


def gpuprof_thrifty(_folder):
    """Events for one region in 100, and one record for each graph of 100 kernels."""
    yield TIMED_REGION
    yield loops.start_gpuprof(None, 1, 1)
    count = loops.gpuprof_count(None, b"kernels")
    yield from (None, count + REPEATS * LOADS["graph"][0] // 100 * 99)


def kineto(folder):
    import torch

    torch.cuda.synchronize()
    yield UNMARKED
    session = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    yield session.start()
    session.stop()
    yield session.export_chrome_trace(f"{folder}/trace.json")
    yield Path(folder, "trace.json").read_bytes().count(b'"cat": "kernel"')


def proton(folder):
    import torch
    import triton.profiler

    torch.cuda.synchronize()
    yield UNMARKED
    yield triton.profiler.start(f"{folder}/profile", backend="cupti")
    yield triton.profiler.finalize()

    def count(node):
        return node["metrics"].get("count", 0) + sum(map(count, node["children"]))

    yield count(json.loads(Path(folder, "profile.hatchet").read_text())[0])


def xla(folder):
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    from jax._src.lib import _profiler

    jax.numpy.zeros(1).block_until_ready()
    yield UNMARKED
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    # Not stop_trace(), which also converts the results to JSON.
    session = _profiler.ProfilerSession(options)
    yield
    yield Path(folder, "trace.xplane.pb").write_bytes(session.stop())
    planes = jax.profiler.ProfileData.from_file(f"{folder}/trace.xplane.pb").planes
    lines = [line for plane in planes if plane.name.startswith("/device") for line in plane.lines]
    yield sum(1 for line in lines if line.name.startswith("Stream") for _ in line.events)


PROFILERS = {
    "no profiler": (None, nothing),
    "bare CUPTI": (None, bare_cupti),
    "gpuprof": (None, gpuprof),
    "gpuprof, regions, trace file": (None, lambda f: gpuprof(f, HOST_REGION, trace=True)),
    "Kineto": ("torch", kineto),
    "Proton": ("triton", proton),
    "XLA": ("jax", xla),
    "raw event pair": (None, lambda f: nothing(f, EVENT_PAIR)),
    "gpuprof, events only": (None, gpuprof_events),
    "gpuprof, events and kernels": (None, lambda f: gpuprof(f, TIMED_REGION)),
    "gpuprof, plain events only": (None, gpuprof_events),
    "gpuprof, plain and kernels": (None, lambda f: gpuprof(f, TIMED_REGION)),
    "gpuprof, 1 in 100, whole graphs": (None, gpuprof_thrifty),
}


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(name):
    with tempfile.TemporaryDirectory() as folder:
        steps = PROFILERS[name][1](folder)
        mark = next(steps)
        load_loops(plain_events="plain" in name)
        before, memory = time_loads(UNMARKED), peak_megabytes()
        next(steps)
        during = time_loads(mark)
        began = time.perf_counter()
        next(steps)
        result = {load: during[load] - before[load] for load in LOADS}
        result |= {
            "stop": 1000 * (time.perf_counter() - began),
            "memory": peak_megabytes() - memory,
        }
        result["file"] = sum(file.stat().st_size for file in Path(folder).iterdir()) / 1e6
        print(json.dumps(result | {"kernels": next(steps), "plain": before["empty"]}))


def cell(values, digits):
    spread = (max(values) - min(values)) / 2
    return f"{statistics.median(values):.{digits}f} ±{spread:.{digits}f}"


def main(rounds="3"):
    names = [
        n for n, (module, _) in PROFILERS.items() if not module or importlib.util.find_spec(module)
    ]
    results = {name: [] for name in names}
    for name in names * int(rounds):
        done = subprocess.run(
            [sys.executable, __file__, "--measure", name], capture_output=True, text=True
        )
        if done.returncode == 0:
            results[name].append(json.loads(done.stdout.splitlines()[-1]))
        else:
            print(
                f"{name} failed with {done.returncode}:\n{done.stdout[-300:]}{done.stderr[-1200:]}"
            )

    launched = REPEATS * sum(count for count, _, _ in LOADS.values())
    plain = statistics.median(run["plain"] for run in results["no profiler"])
    print(
        f"Added ns a kernel (an empty one takes {plain:.0f} ns), then costs for {launched} kernels."
    )
    headings = [*LOADS, "stop, ms", "memory, MB", "file, MB", "recorded"]
    print(f"{'':29}" + "".join(f"{heading:>13}" for heading in headings))
    complete = {}
    for name, runs in results.items():
        counts = [run["kernels"] for run in runs if run["kernels"] is not None]
        complete[name] = len(runs) == int(rounds) and all(count == launched for count in counts)
        if runs:
            cells = [cell([run[key] for run in runs], 0) for key in (*LOADS, "stop", "memory")]
            cells += [f"{runs[0]['file']:.1f}", f"{min(counts) / launched:.1%}" if counts else "-"]
            print(f"{name:29}" + "".join(f"{text:>13}" for text in cells))
    lacking = [name for name in names if not complete[name]]
    print(f"{len(names)} profilers; failed or missed kernels: {', '.join(lacking) or 'none'}")
    return 1 if any("gpuprof" in name for name in lacking) else 0


if __name__ == "__main__":
    sys.exit(measure(sys.argv[2]) if sys.argv[1:2] == ["--measure"] else main(*sys.argv[1:]))
