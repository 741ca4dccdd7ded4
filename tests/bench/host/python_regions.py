"""The job for Python's regions, with PyPI's nvtx.annotate as its floor. It prints what main.c does.

usage: gpuprof run -- python3 python_regions.py COUNT
"""

import json
import resource
import sys
import time
from statistics import median

import libgpuprof
import nvtx

BATCH = 1000


def time_batch(make, name):
    began = time.perf_counter_ns()
    for _ in range(BATCH):
        with make(name):
            pass
    return (time.perf_counter_ns() - began) / BATCH


def main():
    batches = int(sys.argv[1]) // BATCH
    pairs = [
        (time_batch(libgpuprof.region, "ours"), time_batch(nvtx.annotate, "theirs"))
        for _ in range(batches)
    ]
    ours, theirs = map(median, zip(*pairs))
    calls = [libgpuprof.read(name)["calls"] for name in ("ours", "theirs")]
    if calls != [batches * BATCH] * 2 or libgpuprof.health()["lost"]:
        sys.exit(f"only {calls} regions were recorded")
    cost = {
        "ns": ours,
        "floor_ns": theirs,
        "background_ns": (time.process_time_ns() - time.thread_time_ns()) / sum(calls),
        "peak_kib": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
    }
    print(json.dumps(cost))


main()
