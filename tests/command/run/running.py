"""Runs programs in a scratch folder, clear of any launcher or profiler that runs the tests."""

import os
import subprocess
import sys

from workloads import CommandTest

GPUPROF = os.environ["GPUPROF"]
MS = 1000000
OUTSIDE = ("GPUPROF_", "RANK", "WORLD_SIZE", "OMPI_COMM_", "PMI", "PALS_", "FLUX_", "SLURM_")


def skip(reason):
    print(f"skipped: {reason}")
    sys.exit(77)


def nvtx_program(variable):
    return os.environ.get(variable) or skip("NVTX's headers were not found")


def environment(**variables):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(OUTSIDE)}
    kept.setdefault("TSAN_OPTIONS", "atexit_sleep_ms=0")
    return kept | {name: str(value) for name, value in variables.items()}


def instances(rows, prefix=""):
    """How often each place in a tree ran, by paths such as "step/load"."""
    found = {}
    for row in rows:
        found[prefix + row["name"]] = row["calls"]
        found |= instances(row.get("children", []), f"{prefix}{row['name']}/")
    return found


def named(rows, name):
    return next(row for row in rows if row["name"] == name)


def trace_warning(report):
    return "".join(row["reason"] for row in report["sources"] if row["name"] == "trace")


class ProgramTest(CommandTest):
    def start(self, *arguments, variables=None, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            list(map(str, arguments)),
            cwd=self.folder,
            encoding="utf-8",
            env=environment(**variables or {}),
            **pipes | options,
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def finish(self, process, code=0, stdin=None):
        process.out, process.err = process.communicate(stdin, timeout=120)
        self.assertEqual(process.returncode, code, process.err)
        return process

    def call(self, *arguments, code=0, stdin=None, **options):
        return self.finish(self.start(*arguments, **options), code, stdin)

    def profile(self, *arguments, **options):
        return self.call(GPUPROF, "run", *arguments, **options)

    def files(self):
        return sorted(path.name for path in self.folder.iterdir())

    def whole_report(self, pattern="*.gpuprof"):
        report = self.report(*self.folder.glob(pattern))
        self.assertEqual(report["health"]["lost"], 0, report["health"])
        self.assertEqual(trace_warning(report), "")
        return report

    def tree(self, pattern="*.gpuprof"):
        return instances(self.whole_report(pattern)["tree"])
