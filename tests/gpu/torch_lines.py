#!/usr/bin/env python3
"""The lines of a PyTorch program under `gpuprof run`.

usage: torch_lines.py LOG_FOLDER; the gpuprof command must lie beside this file.
"""

import importlib.util
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

STEPS = 20


def program():
    """Prints how many operations each line should have. Each line launches one kernel."""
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
    print(json.dumps(expected))


def check(logs):
    if not importlib.util.find_spec("torch"):
        print("torch is not installed")
        return 77
    gpuprof, trace = Path(__file__).with_name("gpuprof"), Path(logs, "torch_lines.gpuprof")
    command = gpuprof, "run", "--cuda-profiler", "-o", trace, sys.executable, __file__, "--program"
    printed = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
    expected = {(Path(__file__).name, int(line)): count for line, count in printed.items()}
    report = json.loads(subprocess.check_output([gpuprof, "report", "--json", trace]))
    found = {
        (Path(row["file"]).name, row["line"]): row["operations"]
        for row in report.get("lines", [])
        if row["operations"]
    }
    print(f"{len(found)} lines are exact" if found == expected else f"{found}, not {expected}")
    return int(found != expected or report["totals"]["lost"] != 0)


if __name__ == "__main__":
    sys.exit(program() if sys.argv[1] == "--program" else check(sys.argv[1]))
