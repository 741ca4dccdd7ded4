#!/usr/bin/env python3
"""How much `gpuprof run` and the PyTorch profiler slow a small transformer, which launches bound.

Each runs in a fresh process, in interleaved rounds, and all must have recorded the same kernels.
usage: torch_bench.py [ROUNDS [SECONDS]]; the gpuprof command must lie beside this file.
"""

import contextlib
import importlib.util
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rounds import cell, interleave, last_line_as_json

SKIPPED = 77
STEPS = 150
GPUPROF = Path(__file__).with_name("gpuprof")
STACKS = {
    "gpuprof run": "python",
    "gpuprof run, no stacks": "off",
    "gpuprof run, all stacks": "all",
}


def make_steps():
    import torch

    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, dropout=0.0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 4).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    batch = torch.randn(8, 128, 256, device="cuda")

    def training():
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    @torch.no_grad()
    def decoding():
        model(batch[:1, :1])

    return {"training": training, "decoding": decoding}


def measure(kineto_file=None):
    import torch

    def microseconds(step):
        began = time.perf_counter()
        step()
        torch.cuda.synchronize()
        return 1e6 * (time.perf_counter() - began)

    steps = make_steps()
    for step in list(steps.values()) * 20:
        microseconds(step)
    activities = [torch.profiler.ProfilerActivity.CUDA]
    session = torch.profiler.profile(activities=activities) if kineto_file else None
    with torch.cuda.profiler.profile(), session or contextlib.nullcontext():
        times = {name: [microseconds(step) for _ in range(STEPS)] for name, step in steps.items()}
    if session:
        session.export_chrome_trace(kineto_file)
    print(json.dumps({name: statistics.median(each) for name, each in times.items()}))


def run(profiler, seconds):
    """Returns the median step times, and the number of kernels recorded."""
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace")
        command = [sys.executable, __file__, "--measure"]
        if profiler in STACKS:
            flags = "-q", "--cuda-profiler", "--stacks", STACKS[profiler], "-o", trace
            times = last_line_as_json([GPUPROF, "run", *flags, *command], seconds)
            report = subprocess.check_output([GPUPROF, "report", "--json", trace], timeout=10)
            return times, json.loads(report)["totals"]["kernels"]
        if profiler == "Kineto":
            times = last_line_as_json([*command, trace], seconds)
            return times, trace.read_bytes().count(b'"cat": "kernel"')
        return last_line_as_json(command, seconds), None


def main(rounds="3", seconds="115"):
    if not importlib.util.find_spec("torch"):
        print("torch is not installed")
        return SKIPPED
    names = ["no profiler", *STACKS, "Kineto"]
    results, failed = interleave(names, run, int(rounds), float(seconds))
    print(f"{'microseconds a step':24}{'training':>14}{'decoding':>14}")
    for profiler, runs in results.items():
        columns = zip(*(times.values() for times, _ in runs))
        print(f"{profiler:24}" + "".join(f"{cell(column):>14}" for column in columns))
    counts = {kernels for runs in results.values() for _, kernels in runs} - {None}
    print(f"kernels recorded: {sorted(counts)}; failed: {sorted(failed) or 'none'}")
    return int(len(counts) != 1 or bool(failed))


if __name__ == "__main__":
    sys.exit(measure(*sys.argv[2:]) if sys.argv[1:2] == ["--measure"] else main(*sys.argv[1:]))
