"""`go tool pprof` reads the profile, and finds each stack with its totals."""

import gzip
import re
import shutil
import subprocess
from collections import Counter

from traces import Script, every_trace, expect, skip


def pprof(path, *options):
    command = ["go", "tool", "pprof", "-symbolize=none", *options, path]
    return subprocess.check_output(command, text=True)


def stacks(path, index, unit):
    totals = Counter()
    text = pprof(path, "-traces", f"-sample_index={index}", f"-unit={unit}")
    for block in re.split(r"-+\+-+\n", text)[1:-1]:
        label, first, *callers = block.splitlines()
        expect("the label", label.split(":")[0].strip(), "process")
        value, leaf = re.fullmatch(r" *(\d+)\D*?   (.*)", first).groups()
        totals[(*(line[13:] for line in reversed(callers)), leaf)] += int(value)
    return totals


if not shutil.which("go"):
    skip("Go is not installed")

host_only = Script("host")
host_only.begin(0)
for start in (100, 1100):
    host_only.region((b"step", b"load"), start + 10, 300)
    host_only.region((b"step",), start, 500)
host_only.end(2000)
profile = host_only.write().export("pprof")
expect("host time", stacks(profile, "host", "ns"), {("step",): 400, ("step", "load"): 600})
expect("the default", "Type: host" in pprof(profile, "-top"), True)

for trace in every_trace():
    profile = trace.export("pprof")
    expect("what is gzipped", b"nanoseconds" in gzip.decompress(profile.read_bytes()), True)
    comments = [f"Records lost: {trace.lost}"] if trace.lost else []
    expect("comments", pprof(profile, "-comments").splitlines(), comments)
    for index, unit, measure in (
        ("gpu", "ns", lambda operation: operation.ns),
        ("transferred", "bytes", lambda operation: operation.bytes),
        ("operations", "count", lambda operation: 1),
    ):
        got, wanted = stacks(profile, index, unit), Counter()
        for each in trace.operations:
            path = ("(unknown launch)",) if each.path is None else each.path or ("(no region)",)
            wanted[(*path, each.name)] += measure(each)
        expect(f"the total of {index}", sum(got.values()), sum(wanted.values()))
        if trace.made_up:
            expect(f"{index} by stack", +got, +wanted)
