"""The traces that the exports are tested on, each with what is known to be in it."""

import csv
import gzip
import os
import random
import re
import struct
import subprocess
import sys
import tempfile
from collections import Counter, namedtuple
from pathlib import Path

KINDS = ("kernel", "memcpy", "memset")
CATEGORIES = dict(zip(KINDS, ("kernel", "gpu_memcpy", "gpu_memset")))
START_NS = 10**15
HOUR_NS = 3600 * 10**9

# As recorded, and as an export shows it.
NAMES = {
    b'say "hi", \\n': 'say "hi", \\n',
    b"two\nlines\t\x1b[31m": "two\\x0alines\\x09\\x1b[31m",
    b"bad \xff": "bad \\xff",
    b"bad \\xff": "bad \\xff",
    b"=1+1": "=1+1",
    b" @SUM(A1)": " @SUM(A1)",
    b"%s%n": "%s%n",
    "é€".encode() * 5000: "é€" * 5000,
    b"_ZN1AC1Ev": "A::A()",
    b"_ZN1AC2Ev": "A::A()",
}

# `name` is None where the test does not know it, and `path` where the launch is unknown.
Operation = namedtuple("Operation", "kind name ns bytes path delay_ns")
Region = namedtuple("Region", "name ns gpu_span_ns")

_scratch = tempfile.TemporaryDirectory()
FOLDER = Path(_scratch.name)


def skip(reason):
    print(f"skipped: {reason}")
    sys.exit(77)


def expect(what, got, wanted):
    if got == wanted:
        return
    if isinstance(got, Counter):
        got, wanted = f"extra {got - wanted!r:.900}", f"missing {wanted - got!r:.900}"
    raise AssertionError(f"{what}: got {got!s:.1000}; wanted {wanted!s:.1000}")


def gpuprof(*arguments, **options):
    options.setdefault("stdout", subprocess.PIPE)
    command = [os.environ["GPUPROF_COMMAND"], *arguments]
    return subprocess.run(command, stderr=subprocess.PIPE, check=False, **options)


class Trace:
    def __init__(self, name):
        self.name, self.made_up = name, False
        self.files, self.operations, self.regions = [], [], []
        self.launches = self.syncs = self.blocking_copies = self.lost = 0
        print(f"checking {name}", flush=True)

    def export(self, extension, *options):
        output = FOLDER / self.name / f"export.{extension}"
        output.parent.mkdir(exist_ok=True)
        result = gpuprof("export", *options, "-o", output, *self.files)
        expect(f"exit status, with {result.stderr}", result.returncode, 0)
        return output

    def of_kind(self, kind):
        return [each for each in self.operations if each.kind == kind]


class Script(Trace):
    """A trace that is made up record by record. Times are from its start."""

    def __init__(self, name):
        super().__init__(name)
        self.made_up, self.lines, self.correlation = True, [], 0

    def say(self, *words):
        spelt = (
            f"x{each.hex()}" if isinstance(each, bytes) else str(int(each)) for each in words[1:]
        )
        self.lines.append(" ".join((words[0], *spelt)))

    def begin(self, rank):
        self.files.append(FOLDER / f"{self.name}.{rank}.gpuprof")
        self.say(
            "begin", bytes(FOLDER / f"{self.name}.%r.gpuprof"), rank, START_NS + len(self.files) - 1
        )
        self.correlation = 2**32 - 20

    def end(self, time, lost=0):
        self.say("end", START_NS + time, lost)
        self.lost += lost

    def write(self):
        script = "".join(line + "\n" for line in self.lines)
        subprocess.run([os.environ["GPUPROF_SCRIPT_TO_TRACE"]], input=script, text=True, check=True)
        return self

    def operation(
        self, name, launch, start, ns, path=(), kind="kernel", stream=7, call_ns=5, graph=None
    ):
        """`launch` is None if it is unknown. `graph` is "first" or "more"."""
        if graph != "more":
            self.correlation = (self.correlation + 1) % 2**32
            self.launches += launch is not None
        size = 0 if kind == "kernel" else 4096
        what = (KINDS.index(kind), name, self.correlation, stream // 100, stream)
        origin = (0, 0, 0) if launch is None else (100, START_NS + launch, call_ns)
        flags = (kind == "kernel" and not graph, graph != "more")
        self.say(
            "operation",
            *what,
            START_NS + start,
            START_NS + start + ns,
            size,
            *origin,
            *flags,
            len(path),
            *path,
        )
        known = (None, None) if launch is None else (tuple(map(shown, path)), start - launch)
        self.operations.append(Operation(kind, shown(name), ns, size, *known))

    def region(self, path, start, ns, gpu=(0, 0), detached=False, thread=100):
        self.say(
            "region",
            thread,
            START_NS + start,
            ns,
            detached,
            START_NS + gpu[0],
            gpu[1],
            len(path),
            *path,
        )
        self.regions.append(Region(shown(path[-1]), ns, gpu[1]))

    def value(self, name, value):
        real = isinstance(value, float)
        bits = struct.unpack("Q", struct.pack("d" if real else "q", value))[0]
        self.say("value", name, 3 if real else 1, bits)


def shown(name):
    return NAMES.get(name) or name.decode()


def add_awkward_names_and_values(trace):
    for i, name in enumerate(NAMES):
        time, path = 1000 + 100 * i, (b"names", b"mangled" if name.startswith(b"_Z") else name)
        trace.operation(name, time + 1, time + 20, 30 + i, path)
        trace.value(path[1], -i)
        trace.region(path, time, 50, (time + 20, 30 + i))
    trace.region((b"names",), 900, 1500, (1020, 1000))
    for i, loss in enumerate((0.1 + 0.2, float("nan"), float("inf"), -2.5)):
        trace.value(b"loss", loss)
        trace.region((b"values",), 2500 + 10 * i, 5)
        trace.value(b"watts", 300.5 + i)
        trace.say("reading", START_NS + 2500 + 10 * i)


def add_awkward_times(trace):
    trace.operation(b"overlaps", 3000, 3100, 100)
    trace.operation(b"is overlapped", 3010, 3150, 101)
    trace.operation(b"touches", 3020, 3251, 10, call_ns=0)
    trace.operation(b"takes no time", 3030, 3251, 0)
    trace.operation(b"starts with its launch", 3300, 3300, 11)
    trace.operation(b"starts before its launch", 3400, 3390, 12)
    trace.operation(b"has no launch", None, 3500, 13)
    trace.operation(b"Memcpy HtoD (Pinned -> Device)", 3600, 3610, 512, kind="memcpy", stream=107)
    trace.operation(b"Memset (Device)", 3700, 3710, 0, kind="memset")
    for i in range(50):
        trace.operation(b"in a graph", 4000, 4900 - 10 * i, 10, graph="more" if i else "first")
        if i == 30:
            trace.say("cut")
    trace.operation(b"comes late", 3040, 3090, 10)
    trace.region((b"outer", b"middle", b"inner"), 5000, 10, (5100, 5))
    trace.region((b"outer", b"middle"), 5000, 20, (5100, 5))
    trace.region((b"outer", b"empty"), 5020, 0)
    trace.region((b"outer", b"last"), 5020, 10)
    trace.region((b"outer",), 5000, 30, (5100, 9))
    trace.region((b"resolved late",), 4990, 10)
    for i in range(30):
        trace.region((b"detached",), 5010 + i, 100 + i, detached=True)
    trace.say("sync", 100, START_NS + 5500, 77)
    trace.syncs += 1
    trace.operation(b"an hour on", HOUR_NS, HOUR_NS + 101, 1)
    trace.operation(b"an hour on", HOUR_NS + 10, HOUR_NS + 102, 1)


def add_disorder(trace, chance):
    """More than a track remembers, in no order, with many ties."""
    for i in range(2500):
        start = 20000 + 4 * chance.randrange(3000)
        trace.operation(
            b"shuffled %d" % (i % 7), 10000 + i, start, 4 * chance.randrange(3), stream=8, call_ns=1
        )
        trace.region((b"long", b"short"), 10001 + 2 * i, 1, thread=101)
    trace.region((b"long",), 10000, 6000, thread=101)


def hostile(ranks=(3, 5)):
    """Its processes have the same pid, threads and correlation ids."""
    trace = Script(f"hostile{len(ranks)}")
    for rank in ranks:
        trace.begin(rank)
        add_awkward_names_and_values(trace)
        add_awkward_times(trace)
        add_disorder(trace, random.Random(f"{rank} {os.environ.get('GPUPROF_TEST_SEED')}"))
        trace.end(HOUR_NS + 200, lost=rank)
    return trace.write()


def empty():
    trace = Script("empty")
    trace.begin(0)
    trace.end(1000)
    return trace.write()


def replayed(packed):
    trace = Trace(packed.name.split(".")[0])
    table = FOLDER / "workload.tsv"
    table.write_bytes(gzip.decompress(packed.read_bytes()))
    trace.files = [FOLDER / f"{trace.name}.gpuprof"]
    subprocess.run(
        [os.environ["GPUPROF_REPLAY"], table, *trace.files], stdout=subprocess.DEVNULL, check=True
    )
    rows = list(
        csv.DictReader(table.read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
    )
    for row in rows:
        launch = int(row["host_start_ns"])
        if row["kind"] == "region":
            trace.regions.append(Region(row["name"], int(row["host_end_ns"]) - launch, None))
        else:
            start, end = int(row["gpu_start_ns"]), int(row["gpu_end_ns"])
            size = int(row["bytes"] or 0)
            trace.operations.append(
                Operation(row["kind"], None, end - start, size, (), start - launch)
            )
    trace.launches = len({row["correlation"] for row in rows if row["kind"] != "region"})
    trace.blocking_copies = len(
        {
            row["correlation"]
            for row in rows
            if row["kind"] == "memcpy"
            and "Memcpy" in row["api"]
            and ("Pageable" in row["name"] or "Async" not in row["api"])
        }
    )
    return trace


def recorded():
    """The recorded workloads, where there are any and this build can replay them."""
    if "GPUPROF_REPLAY" in os.environ:
        yield from map(replayed, sorted(Path(os.environ["GPUPROF_WORKLOADS"]).glob("*.tsv.gz")))


def every_trace():
    yield hostile()
    yield empty()
    yield from recorded()


def as_plain(text):
    """JSON keeps the control characters that the other formats spell out."""
    return re.sub("[\0-\x1f]", lambda found: f"\\x{ord(found[0]):02x}", text)
