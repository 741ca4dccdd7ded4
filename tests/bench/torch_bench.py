#!/usr/bin/env python3
"""How much `gpuprof run` and the PyTorch profiler slow a small transformer, which launches bound.

Each runs in a fresh process, in interleaved rounds, and both must have recorded the same kernels.
usage: torch_bench.py [ROUNDS]; the gpuprof command must lie beside this file.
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

SKIPPED = 77
STEPS = 150
GPUPROF = Path(__file__).with_name("gpuprof")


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


def run(profiler):
    """Returns the median step times, and the number of kernels recorded."""
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace")
        before = (
            [GPUPROF, "run", "--cuda-profiler", "-o", trace] if profiler == "gpuprof run" else []
        )
        after = [trace] if profiler == "Kineto" else []
        command = [*before, sys.executable, __file__, "--measure", *after]
        output = subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
        kernels = trace.read_bytes().count(b'"cat": "kernel"') if after else None
        if before:
            report = subprocess.check_output([GPUPROF, "report", "--json", trace])
            kernels = json.loads(report)["totals"]["kernels"]
        return json.loads(output.splitlines()[-1]), kernels


def main(rounds="3"):
    if not importlib.util.find_spec("torch"):
        print("torch is not installed")
        return SKIPPED
    results = {"no profiler": [], "gpuprof run": [], "Kineto": []}
    for profiler in list(results) * int(rounds):
        results[profiler].append(run(profiler))
    print(f"{'microseconds a step':20}{'training':>14}{'decoding':>14}")
    for profiler, runs in results.items():
        columns = zip(*(times.values() for times, _ in runs))
        cells = [f"{statistics.median(c):.0f} ±{(max(c) - min(c)) / 2:.0f}" for c in columns]
        print(f"{profiler:20}" + "".join(f"{cell:>14}" for cell in cells))
    counts = {kernels for runs in results.values() for _, kernels in runs} - {None}
    print(f"kernels recorded by both profilers: {sorted(counts)}")
    return len(counts) != 1


if __name__ == "__main__":
    sys.exit(measure(*sys.argv[2:]) if sys.argv[1:2] == ["--measure"] else main(*sys.argv[1:]))
