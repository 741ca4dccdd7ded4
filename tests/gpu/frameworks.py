#!/usr/bin/env python3
"""Programs that know nothing of the library, under `gpuprof run`, against the PyTorch profiler.

usage: frameworks.py [CHECK [LOG_FOLDER]]; the gpuprof command must lie beside this file.
"""

import hashlib
import importlib.util
import json
import subprocess
import sys
import tempfile
from pathlib import Path

SKIPPED = 77
STEPS = 20


def transformer():
    import torch

    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, dropout=0.0, batch_first=True)
    return layer.cuda(), torch.randn(16, 512, 1024, device="cuda")


def torch_eager():
    import torch

    model, batch = transformer()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)

    def step():
        with torch.cuda.nvtx.range("step"):
            with torch.cuda.nvtx.range("forward"):
                with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
                    loss = model(batch).square().mean()
            with torch.cuda.nvtx.range("backward"):
                optimizer.zero_grad()
                loss.backward()
            with torch.cuda.nvtx.range("optimizer"):
                optimizer.step()
            return loss.detach().cpu().numpy()

    return step


def torch_compile():
    import torch

    torch.manual_seed(0)
    x = torch.randn(8192, 8192, device="cuda")
    fused = torch.compile(lambda a: torch.nn.functional.gelu(a) * a.sin() + 1)
    return lambda: fused(x)[0].cpu().numpy()


def torch_graphs():
    import torch

    model, batch = transformer()
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        model(batch)
        with torch.cuda.graph(graph):
            output = model(batch)

    def step():
        graph.replay()
        return output[0, 0].cpu().numpy()

    return step


def triton_kernel():
    import torch
    import triton

    global tl  # the compiler looks a kernel's names up among the globals
    import triton.language as tl

    @triton.jit
    def double(source, target):
        offsets = tl.program_id(0) * 1024 + tl.arange(0, 1024)
        tl.store(target + offsets, 2 * tl.load(source + offsets))

    x = torch.arange(1 << 27, device="cuda", dtype=torch.float32)
    y = torch.empty_like(x)

    def step():
        double[(len(x) // 1024,)](x, y)
        return y[:100].cpu().numpy()

    return step


def jax_program():
    import os

    os.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0"  # else each run may pick other kernels
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import numpy

    x = jax.random.normal(jax.random.key(0), (4096, 4096))
    function = jax.jit(lambda a: jax.numpy.tanh(a @ a).sum(axis=0))
    return lambda: numpy.asarray(function(x))


def cupy_program():
    import cupy

    x = cupy.arange(1 << 26, dtype=cupy.float32)
    return lambda: cupy.sort(cupy.sin(x))[:100].get()


PROGRAMS = {
    "torch-eager": ("torch", torch_eager),
    "torch-compile": ("torch", torch_compile),
    "torch-graphs": ("torch", torch_graphs),
    "triton": ("triton", triton_kernel),
    "jax": ("jax", jax_program),
    "cupy": ("cupy", cupy_program),
}


def measure(name, profiler):
    """Runs in a process of its own, and prints what it computed and what Kineto saw."""
    step = PROGRAMS[name][1]()
    for _ in range(3):
        step()
    import torch

    torch.cuda.synchronize()
    if profiler == "kineto":
        session = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    else:
        session = torch.cuda.profiler.profile()
    with session:
        results = [step() for _ in range(STEPS)]
        torch.cuda.synchronize()
    found = {"digest": hashlib.sha256(b"".join(r.tobytes() for r in results)).hexdigest()}
    if profiler == "kineto":
        with tempfile.NamedTemporaryFile(suffix=".json") as file:
            session.export_chrome_trace(file.name)
            events = json.loads(Path(file.name).read_text())["traceEvents"]
        durations = [event["dur"] for event in events if event.get("cat") == "kernel"]
        found |= {"kernels": len(durations), "kernel_ns": 1000 * sum(durations)}
    print(json.dumps(found))


def last_line_as_json(*command):
    return json.loads(subprocess.check_output(command, text=True).splitlines()[-1])


def check(name, logs="."):
    if not all(importlib.util.find_spec(module) for module in ("torch", PROGRAMS[name][0])):
        print(f"{PROGRAMS[name][0]} or torch is not installed")
        return SKIPPED
    gpuprof, trace = Path(__file__).with_name("gpuprof"), Path(logs, f"{name}.gpuprof")
    program = (sys.executable, __file__, "--measure", name)
    theirs = last_line_as_json(*program, "kineto")
    ours = last_line_as_json(gpuprof, "run", "--cuda-profiler", "-o", trace, *program, "none")
    totals = json.loads(subprocess.check_output([gpuprof, "report", "--json", trace]))["totals"]
    change = 100 * (totals["kernel_ns"] / theirs["kernel_ns"] - 1)
    same = ours["digest"] == theirs["digest"]
    print(
        f"{totals['kernels']} kernels, Kineto {theirs['kernels']}; GPU time {change:+.2f}%; "
        f"{totals['lost']} lost; results {'equal' if same else 'DIFFER'}"
    )
    agree = totals["kernels"] == theirs["kernels"] and abs(change) <= 2
    return 0 if agree and same and not totals["lost"] else 1


if __name__ == "__main__":
    if len(sys.argv) == 1:
        print("\n".join(PROGRAMS))
    else:
        sys.exit(measure(*sys.argv[2:]) if sys.argv[1] == "--measure" else check(*sys.argv[1:]))
