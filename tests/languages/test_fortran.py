"""The Fortran module and its example, compiled as a user would."""

import json
import os
import re
import shutil
import unittest
from pathlib import Path

from running import ProgramTest, instances, named, skip

ROOT = Path(__file__).parents[2]
MODULE = ROOT / "include/gpuprof.f90"
LIBRARY = Path(os.environ["LIBRARY"])
SANITIZE = os.environ["SANITIZE"]


class Fortran(ProgramTest):
    def compile(self, source, *options):
        self.call(
            "gfortran",
            "-std=f2008",
            "-O2",
            "-Wall",
            "-Wextra",
            "-Werror",
            "-fcheck=bounds",
            "-ffpe-trap=invalid,zero,overflow",
            *options,
            *([f"-fsanitize={SANITIZE}"] if SANITIZE else []),
            MODULE,
            source,
            LIBRARY,
            f"-Wl,-rpath,{LIBRARY.parent}",
        )
        return self.folder / "a.out"

    def test_the_example(self):
        program = self.compile(ROOT / "examples/jacobi.f90")
        out = self.call(program, variables={"GPUPROF_OUTPUT": "t.gpuprof"}).out
        report = self.whole_report()
        self.assertEqual(
            instances(report["tree"]), {"solve": 1, "solve/sweep": 100, "solve/update": 100}
        )
        sweep = named(report["regions"], "sweep")
        self.assertEqual(
            out.splitlines()[0],
            f"sweep: {100 * 4 * 256**2} flops in {sweep['host_ns.total']} ns on the host",
        )
        self.assertEqual(named(report["regions"], "update")["change.max"], 0.25)
        self.assertIn("Records lost: 0", out)

    def test_every_call(self):
        # ThreadSanitizer cannot see how libgomp orders its threads, and faults libgfortran's locks.
        threads = [] if "thread" in SANITIZE else ["-fopenmp"]
        self.call(
            self.compile(Path(__file__).with_name("calls.f90"), *threads),
            "report.json",
            variables={"TSAN_OPTIONS": "detect_deadlocks=0"},
        )
        report = json.loads((self.folder / "report.json").read_text())
        self.assertEqual(instances(report["tree"]), {"step": 3, "request": 1, "request/decode": 8})

    def test_the_constants_are_the_headers(self):
        constants = re.findall(r"(PROF_\w+) = (-?\d+)[,\n]", MODULE.read_text())
        checks = "".join(
            f'if ((intptr_t){name} != {value}) puts("{name}");\n' for name, value in constants
        )
        self.call(
            "cc",
            "-I",
            ROOT / "include",
            "-x",
            "c",
            "-",
            stdin=f"#include <gpuprof.h>\nint main(void) {{ {checks} }}",
        )
        self.assertEqual(self.call(self.folder / "a.out").out, "")
        statuses = re.findall(
            r"(?m)^    (PROF_ERR_\w+)", (ROOT / "include/gpuprof/status.h").read_text()
        )
        self.assertLessEqual(set(statuses), set(dict(constants)))


if __name__ == "__main__":
    if not shutil.which("gfortran"):
        skip("gfortran is not installed")
    unittest.main()
