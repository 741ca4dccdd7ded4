#!/usr/bin/env python3
"""Findings, source lines, NCCL and the Python package, in real PyTorch programs.

usage: torch_features.py [CHECK [LOG_FOLDER]]; the gpuprof command and the package libgpuprof must
lie beside this file. A check's last line of output is its finding.
"""

import ctypes
import importlib.util
import json
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

SKIPPED = 77
STEPS = 20
NCCL_BYTES = 1 << 22


def profile_steps(step, count=STEPS):
    """The first step is not recorded, since it loads kernels."""
    import torch

    step()
    torch.cuda.synchronize()
    with torch.cuda.profiler.profile():
        for _ in range(count):
            step()
        torch.cuda.synchronize()


def finding_of(report, *rules):
    found = [finding for finding in report["findings"] if finding["rule"] in rules]
    assert found, report["findings"]
    return found[0]


def row_of(rows, name):
    found = [row for row in rows if row["name"] == name]
    assert len(found) == 1, rows
    return found[0]


def slow_loader():
    import torch

    x = torch.randn(2048, 2048, device="cuda")

    def step():
        with torch.cuda.nvtx.range("load"):
            time.sleep(0.02)
        with torch.cuda.nvtx.range("compute"):
            x @ x

    profile_steps(step)


def check_slow_loader(report, _):
    finding = finding_of(report, "starved")
    assert finding["region"] == "load" and finding["ns"] > 15e6 * STEPS, finding
    return finding["text"]


def item_in_a_loop():
    import torch

    x = torch.ones(1 << 25, device="cuda")
    profile_steps(lambda: x.sum().item(), 2000)
    return sys._getframe().f_lineno - 1


def check_item_in_a_loop(report, line):
    finding = finding_of(report, "synchronisation", "blocking-copy")
    assert [row["line"] for row in report["lines"] if row.get("waits", 0) >= 2000] == [line]
    return finding["text"]


def tiny_kernels():
    import torch

    x = torch.ones(16, device="cuda")
    profile_steps(lambda: x.add_(1), 20000)


def check_tiny_kernels(report, _):
    return finding_of(report, "launch-bound")["text"]


def lines():
    """Returns how many operations each line should have. Each line launches one kernel."""
    import torch

    expected = Counter()

    def here(tensor, operations=1):
        expected[sys._getframe(1).f_lineno] += operations
        return tensor

    x, layer, graph = torch.ones(1 << 20, device="cuda"), torch.nn.ReLU(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        here(x, STEPS).mul_(0.5)
        here(x, STEPS).cos_()
    torch.cuda.synchronize()
    torch.cuda.profiler.start()
    for _ in range(STEPS):
        here(x).add_(1)
        layer(here(x))
        graph.replay()
    torch.cuda.synchronize()
    torch.cuda.profiler.stop()
    return expected


def check_lines(report, counts):
    expected = {(Path(__file__).name, int(line)): count for line, count in counts.items()}
    found = {
        (Path(row["file"]).name, row["line"]): row["operations"]
        for row in report["lines"]
        if row["operations"]
    }
    assert found == expected, (found, expected)
    return f"{len(found)} lines are exact"


class NcclId(ctypes.Structure):
    _fields_ = (("text", ctypes.c_char * 128),)


def nccl():
    """With one rank an all-reduce is only a copy, but a send to oneself launches NCCL's kernel."""
    os.environ.update(NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1", NCCL_DEBUG="WARN")
    import torch

    library = ctypes.CDLL("libnccl.so.2")  # the one that PyTorch has loaded

    def call(function, *arguments):
        status = getattr(library, function)(*arguments)
        assert status == 0, (function, status)

    sent = torch.ones(NCCL_BYTES // 4, device="cuda")
    received = torch.zeros_like(sent)
    source, target = ctypes.c_void_p(sent.data_ptr()), ctypes.c_void_p(received.data_ptr())
    count, float32, add, rank, stream = ctypes.c_size_t(len(sent)), 7, 0, 0, None
    unique, communicator = NcclId(), ctypes.c_void_p()
    call("ncclGetUniqueId", ctypes.byref(unique))
    call("ncclCommInitRank", ctypes.byref(communicator), 1, unique, rank)

    def step():
        with torch.cuda.nvtx.range("exchange"):
            call("ncclAllReduce", source, target, count, float32, add, communicator, stream)
            call("ncclGroupStart")
            call("ncclSend", source, count, float32, rank, communicator, stream)
            call("ncclRecv", target, count, float32, rank, communicator, stream)
            call("ncclGroupEnd")

    profile_steps(step)
    assert torch.equal(sent, received)
    call("ncclCommDestroy", communicator)


def check_nccl(report, _):
    for name in "AllReduce", "SendRecv":
        row = row_of(report["collectives"], name)
        assert (row["calls"], row["bytes.mean"], row.get("ranks")) == (STEPS, NCCL_BYTES, 1), row
    assert row["gpu_ns.count"] == STEPS, row
    exchange = row_of(report["regions"], "exchange")
    assert exchange["calls"] == STEPS and exchange["operations"] >= 2 * STEPS, exchange
    assert report["devices"][0]["communication.exposed_ns"] > 0, report["devices"]
    return "NCCL's calls have their sizes, and the range around them has their work"


def package():
    import libgpuprof
    import torch

    x = torch.ones(1 << 26, device="cuda")
    libgpuprof.init(stacks="python")
    for name, stream in ("default", torch.cuda.current_stream()), ("side", torch.cuda.Stream()):
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(STEPS):
                with libgpuprof.region(name, stream):
                    x.add_(1)
                    line = sys._getframe().f_lineno - 1
        row = libgpuprof.read(name)
        assert row["calls"] == row["kernels"] == row["event_ns.count"] == STEPS, row
        assert 0.95 < row["event_ns.p50"] / row["gpu_ns.p50"] < 1.5, row
        assert [each["line"] for each in libgpuprof.lines(name)] == [line], libgpuprof.lines(name)
    torch.cuda.synchronize()
    measured = libgpuprof.measure(lambda: x.add_(1))
    assert 0.7 < measured["median_ns"] / row["gpu_ns.p50"] < 1.3, (measured, row)
    assert libgpuprof.health()["lost"] == 0
    return "regions on PyTorch's streams have their kernels, events and lines; measure() agrees"


def regions_in_a_capture():
    import libgpuprof
    import torch

    libgpuprof.init()
    x, graph = torch.zeros(1 << 20, device="cuda"), torch.cuda.CUDAGraph()
    kernels = {"one": 1, "three": 3}
    with torch.cuda.graph(graph):
        for name, count in kernels.items():
            with libgpuprof.region(name, torch.cuda.current_stream()):
                for _ in range(count):
                    x.add_(1)
    for _ in range(STEPS):
        graph.replay()
    assert x[0].item() == 4 * STEPS
    for name, count in kernels.items():
        row = libgpuprof.read(name)
        assert row["calls"] == row["gpu_ns.count"] == STEPS, row
        assert row["kernels"] == count * STEPS, row
    return "each replay of a PyTorch graph gives the captured regions their own kernels"


# Each program runs under `gpuprof run`. Its check gets the report, and what the program returned.
UNDER_THE_COMMAND = {
    "slow-loader": (slow_loader, check_slow_loader),
    "item-in-a-loop": (item_in_a_loop, check_item_in_a_loop),
    "tiny-kernels": (tiny_kernels, check_tiny_kernels),
    "lines": (lines, check_lines),
    "nccl": (nccl, check_nccl),
}
WITH_THE_PACKAGE = {"package": package, "regions-in-a-capture": regions_in_a_capture}


def check_under_the_command(name, logs):
    gpuprof, trace = Path(__file__).with_name("gpuprof"), Path(logs, f"torch-{name}.gpuprof")
    returned = trace.with_suffix(".json")
    program = sys.executable, __file__, "--program", name, returned
    subprocess.check_call([gpuprof, "run", "--cuda-profiler", "-o", trace, *program])
    report = json.loads(subprocess.check_output([gpuprof, "report", "--json", trace]))
    assert report["totals"]["lost"] == 0, report["health"]
    return UNDER_THE_COMMAND[name][1](report, json.loads(returned.read_text()))


def check(name, logs="."):
    for module in ["torch", "libgpuprof"] if name in WITH_THE_PACKAGE else ["torch"]:
        if not importlib.util.find_spec(module):
            print(f"{module} is not installed")
            return SKIPPED
    in_process = WITH_THE_PACKAGE.get(name)
    print(in_process() if in_process else check_under_the_command(name, logs))
    return 0


if __name__ == "__main__":
    if len(sys.argv) == 1:
        print("\n".join([*UNDER_THE_COMMAND, *WITH_THE_PACKAGE]))
    elif sys.argv[1] == "--program":
        Path(sys.argv[3]).write_text(json.dumps(UNDER_THE_COMMAND[sys.argv[2]][0]()))
    else:
        sys.exit(check(*sys.argv[1:]))
