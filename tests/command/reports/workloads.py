"""Makes up workloads, turns them into traces, and runs the command on them."""

import contextlib
import itertools
import json
import os
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

US, MS = 1000, 1000000
NCCL = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
HEADER = (
    "kind thread host_start_ns host_end_ns api correlation device stream gpu_start_ns gpu_end_ns "
    "bytes grid block registers shared_bytes name"
).split()
# The lone surrogate stands for the byte 0xff.
HOSTILE_NAMES = [
    "</script><script>document.title='injected'</script>",
    "<!--<script><img id=injected src=x>",
    "\"quotes\" 'and' \\ &amp; %s %n @SCRIPT@ @DATA@",
    "\x1b[2J\u202eevil\udcff \u65e5\u672c\U0001f680",
    "__proto__",
    "x" * 60000,
]


@dataclass
class Operation:
    name: str
    launch: int
    start: int
    end: int
    device: int
    grid: int


class Workload:
    """A program's rows, with a host clock, `now`, that the test moves on."""

    def __init__(self):
        self.now = 0
        self.rows = []
        self.operations = []

    def wait(self, ns):
        self.now += ns

    @contextlib.contextmanager
    def region(self, name, thread=0):
        row = {"kind": "region", "thread": thread, "host_start_ns": self.now, "name": name}
        self.rows.append(row)
        yield
        row["host_end_ns"] = self.now

    def stay(self, name, ns):
        with self.region(name):
            self.wait(ns)

    def launch(self, name, ns, delay=US, thread=0, device=0, grid=1, size=None):
        """A kernel, or with `size` a copy. The call takes 100 ns."""
        start = self.now + delay
        self.operations.append(Operation(name, self.now, start, start + ns, device, grid))
        self.rows.append(
            {
                "kind": "memcpy" if size else "kernel",
                "thread": thread,
                "name": name,
                "host_start_ns": self.now,
                "host_end_ns": self.now + 100,
                "api": "cudaLaunchKernel",
                "correlation": len(self.rows) + 1,
                "device": device,
                "stream": 7,
                "bytes": size or "",
                "gpu_start_ns": start,
                "gpu_end_ns": start + ns,
                "grid": f"{grid},1,1",
                "block": "32,2,1",
            }
        )
        self.wait(100)

    def run(self, name, ns, **details):
        """Launches, and lets it finish."""
        self.launch(name, ns, **details)
        self.now = self.operations[-1].end

    def table(self):
        lines = [HEADER] + [[str(row.get(key, "")) for key in HEADER] for row in self.rows]
        return "".join("\t".join(line) + "\n" for line in lines).encode(errors="surrogateescape")


def hostile_workload():
    work = Workload()
    for name in HOSTILE_NAMES * 2:
        with work.region(name):
            work.wait(MS)
            work.run(name, MS)
    return work


def training():
    work = Workload()
    for _ in range(4):
        with work.region("step"):
            with work.region("load"):
                work.wait(5 * MS)
                work.run("Memcpy HtoD (Pinned -> Device)", 100 * US, size=2000000)
            with work.region("forward"):
                work.run("_Z4gemmPf", 600 * US)
                for _ in range(3):
                    work.run("relu", 10 * US)
            with work.region("reduce"):
                work.run(NCCL, 900 * US)
    return work


class CommandTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.numbers = itertools.count()

    def trace(self, work, rank=None, **variables):
        stem = self.folder / f"run{next(self.numbers)}"
        stem.with_suffix(".tsv").write_bytes(work.table())
        if rank is not None:
            variables |= {"RANK": str(rank), "WORLD_SIZE": "8"}
        subprocess.run(
            [os.environ["REPLAY"], f"{stem}.tsv", f"{stem}.gpuprof"],
            check=True,
            env=os.environ | variables,
            stdout=subprocess.DEVNULL,
        )
        (path,) = (
            path for path in self.folder.glob(f"{stem.name}.*gpuprof") if ".part" not in path.name
        )
        return path

    def long_run(self, steps, host="host"):
        path = self.folder / f"long{next(self.numbers)}.gpuprof"
        subprocess.run(
            [os.environ["LONG_RUN"], str(steps), path],
            check=True,
            env=os.environ | {"TEST_HOST": host},
        )
        return path

    def command(self, *arguments, code=0):
        result = subprocess.run(
            [os.environ["GPUPROF"], *map(str, arguments)], capture_output=True, encoding="utf-8"
        )
        self.assertEqual(result.returncode, code, result.stderr)
        return result

    def text(self, *arguments):
        return self.command("report", *arguments).stdout

    def report(self, *arguments):
        return json.loads(self.text("--json", *arguments))


def names(rows):
    return [row["name"] for row in rows]
