"""Times what the library and the command cost on the host, and prints one table. The driver and
CUPTI are the fakes, so nothing here is a GPU figure.

Each round runs every row in a fresh process, with its floor beside it. Figures are the median for
one operation, and ± is half the range of the ratio over the rounds.

  floor       two rdtsc. For launches, events and timers, the same calls of the fakes made without
              the library, and both count by their median batch; for short commands, running
              `true`; for "A over B", the figure for B; for counts, a pair of events by hand
  time        on the clock, in the calling thread. With more threads than cores, that of one core
  collector   its rows, and those for collecting, give the processor time of all the library's
              threads (collect, write, poll) and of the closing flush. With "alone", only
              gpuprof-collect and the flush count. Decoding, on CUPTI's thread, has its own row
  background  the processor time of all threads but the calling ones, for any row
  MiB         the peak of the whole process, with the fakes; for a command, of the command

The exit status is 1 if a target is missed, and 2 if a row failed or lost a record."""

import argparse
import gzip
import json
import os
import re
import secrets
import shlex
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

from rows import ALWAYS, ROWS, K, M

MOST_ROUNDS_IF_LONG = 3
LIMIT_S = 300

FIGURES = {
    "ns": lambda case, cost: cost["ns"],
    "collector": lambda case, cost: cost["collector_ns"],
    "background": lambda case, cost: cost["background_ns"],
    "total": lambda case, cost: (cost["ns"] + cost["background_ns"]) * case.count,
    "bytes": lambda case, cost: cost["trace_bytes"] / case.count,
    "memory": lambda case, cost: cost["peak_kib"] / 1024,
    "driver calls": lambda case, cost: cost["driver_calls"],
    "events": lambda case, cost: cost["events"],
}
BY_HAND = {"driver calls": 3, "events": 2}


class Runner:
    def __init__(self, options, folder):
        self.options, self.folder = options, Path(folder)
        self.programs = options.build / "tests/bench"
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("GPUPROF_")
        }

    def call(self, variables, words):
        variables = [f"GPUPROF_TEST_SEED={self.options.seed}", *ALWAYS, *variables]
        words = [str(word) for word in words]
        if self.options.verbose:
            print(shlex.join(variables + words), file=sys.stderr)
        environment = self.environment | dict(variable.split("=", 1) for variable in variables)
        return subprocess.run(
            words, env=environment, capture_output=True, text=True, check=True, timeout=LIMIT_S
        ).stdout

    def trace(self, case):
        if case.workload:
            return self.replayed(case.workload)
        numbers = [case.trace, *case.shape]
        path = self.folder / ("-".join(map(str, numbers)) + ".gpuprof")
        if case.trace and not path.exists():
            self.call([], [self.programs / "bench_make_trace", path, *numbers])
        return path

    def replayed(self, workload):
        path, table = self.folder / f"{workload.stem}.gpuprof", self.folder / workload.stem
        if not path.exists():
            table.write_bytes(gzip.decompress(workload.read_bytes()))
            replay = self.options.build / "tests/replay"
            self.call(["GPUPROF_ACTIVITY_BYTES=256M"], [replay, table, path])
        return path

    def python_cost(self, case, scratch):
        build = self.options.build
        path = f"PYTHONPATH={build}/tests/languages/packages:{self.programs}/nvtx"
        program = [sys.executable, "-B", Path(__file__).with_name("python_regions.py"), case.count]
        command = [build / "gpuprof", "run", "-q", "-o", f"{scratch}/out.gpuprof"]
        return json.loads(self.call([path], command + program))

    def cost(self, case):
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            if case.job == "python":
                return self.python_cost(case, scratch)
            places = {
                "build": self.options.build,
                "scratch": scratch,
                "trace": self.trace(case),
                "python": sys.executable,
                "here": Path(__file__).parent,
            }
            cost = json.loads(
                self.call(
                    [variable.format(**places) for variable in case.variables],
                    [
                        self.programs / f"bench_{case.linking}",
                        case.job,
                        case.count,
                        case.threads,
                        case.names,
                        case.depth,
                        case.launches_in_region,
                        case.history,
                        *(word.format(**places) for word in case.arguments.split()),
                    ],
                )
            )
            written = sum(file.stat().st_size for file in Path(scratch).glob("*.gpuprof"))
            return cost | {"trace_bytes": written}


def measure(rows, runner, rounds):
    """Each case's costs, and why any case failed."""
    costs = {case: [] for row in rows for case in (row.smaller, row.case) if case}
    failures = {}
    for done in range(rounds):
        print(f"round {done + 1} of {rounds}", file=sys.stderr)
        for case, so_far in costs.items():
            is_long = max(case.trace, case.history, case.count * (case.job == "launch")) > M
            if case in failures or (is_long and done >= MOST_ROUNDS_IF_LONG):
                continue
            try:
                so_far.append(runner.cost(case))
            except subprocess.SubprocessError as error:
                failures[case] = f"{error.stderr or error}".strip()
    return costs, failures


def as_time(ns):
    scale, unit = next(
        (
            (scale, unit)
            for scale, unit in [(1e9, "s"), (1e6, "ms"), (1e3, "µs")]
            if abs(ns) >= scale
        ),
        (1, "ns"),
    )
    return f"{ns / scale:.1f} {unit:2}"


def summarise(row, costs):
    """The row's cells, and whether it meets its target; None if it has none."""
    figure, own = FIGURES[row.figure], costs[row.case]
    values = [figure(row.case, cost) for cost in own]
    floors = (
        [figure(row.smaller, cost) for cost in costs[row.smaller]]
        if row.smaller
        else [cost["floor_ns" if row.figure == "ns" else "clock_ns"] for cost in own]
    )
    if row.figure in BY_HAND:
        floors = [BY_HAND[row.figure]] * len(own)
    ratios = [value / floor for value, floor in zip(values, floors)]
    value, ratio = median(values), median(ratios)
    extra = median(value - floor for value, floor in zip(values, floors))
    show = {"memory": "{:.1f} MiB".format, "bytes": "{:.1f} B".format}.get(row.figure, as_time)
    show = "{:.2f}".format if row.figure in BY_HAND else show
    met, target = None, ""
    if row.most:
        met, target = value <= row.most, show(row.most)
    elif row.most_ratio:
        met, target = ratio <= row.most_ratio, f"{row.most_ratio} times"
    elif row.most_extra:
        met, target = extra <= row.most_extra, f"adds {show(extra)} of {show(row.most_extra)}"
    return [
        show(value),
        show(median(floors)),
        f"{ratio:,.{2 if ratio < 100 else 0}f}",
        f"±{(max(ratios) - min(ratios)) / 2 / ratio:.0%}",
        as_time(median(cost["background_ns"] for cost in own)),
        f"{median(FIGURES['memory'](row.case, cost) for cost in own):.0f}",
        {None: "", True: f"met: {target}", False: f"MISSED: {target}"}[met],
    ], met


def print_table(rows, costs, failures):
    """Returns whether each target is met."""
    width = max(len(row.name) for row in rows)
    layout = f"{{:{width}}} {{:>10}} {{:>10}} {{:>10}} {{:>5}} {{:>10}} {{:>4}}  {{}}"
    print(layout.format("", "figure", "floor", "ratio", "", "background", "MiB", "target"))
    verdicts = []
    for row in rows:
        failure = failures.get(row.case) or failures.get(row.smaller)
        if failure:
            print(f"{row.name:{width}} FAILED: {failure}")
            continue
        cells, met = summarise(row, costs)
        print(layout.format(row.name, *cells).rstrip())
        verdicts += [] if met is None else [met]
    return verdicts


def shrunk(case):
    return case and replace(
        case,
        count=K if case.count >= K else 1,
        names=min(case.names, 20),
        history=K,
        trace=min(case.trace, K),
        shape=case.shape._replace(
            paths=min(case.shape.paths, 50), kernels=min(case.shape.kernels, 100)
        ),
    )


def read_options():
    parser = argparse.ArgumentParser(
        prog="tests/bench/run.sh",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "pattern",
        nargs="?",
        default="",
        help="a regular expression; only the rows whose names match are run",
    )
    parser.add_argument(
        "--seed",
        type=int,
        default=secrets.randbelow(10**9),
        help="for the inputs (default: a fresh one)",
    )
    parser.add_argument(
        "--rounds",
        type=int,
        default=5,
        help=f"default: 5; the longest rows take at most {MOST_ROUNDS_IF_LONG}",
    )
    parser.add_argument("--verbose", action="store_true", help="show each process's command")
    parser.add_argument(
        "--smoke",
        action="store_true",
        help="only check that the rows work: tiny sizes, one round, no targets",
    )
    parser.add_argument(
        "--build", type=lambda text: Path(text).resolve(), required=True, help="the build folder"
    )
    options = parser.parse_args()
    try:
        rows = [row for row in ROWS if re.search(options.pattern, row.name, re.IGNORECASE)]
    except re.error as error:
        parser.error(f"the pattern is not a regular expression: {error}")
    if not rows:
        parser.error(f"no row's name matches {options.pattern!r}; rows.py lists them")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options, rows


def main():
    options, rows = read_options()
    if options.smoke:
        options.rounds = 1
        rows = [replace(row, case=shrunk(row.case), smaller=shrunk(row.smaller)) for row in rows]
    print(
        f"--seed {options.seed}, on {len(os.sched_getaffinity(0))} cores with a load of "
        f"{os.getloadavg()[0]:.1f}",
        flush=True,
    )
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="bench.", dir=options.build) as folder:
        costs, failures = measure(rows, Runner(options, folder), options.rounds)
    verdicts = print_table(rows, costs, failures)
    print(
        f"{sum(verdicts)} of {len(verdicts)} targets met and {len(failures)} processes failed, "
        f"in {time.monotonic() - began:.0f} s"
    )
    return 2 if failures else int(not options.smoke and not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
