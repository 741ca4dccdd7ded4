"""The options and errors of `gpuprof export`."""

import json
import os

from traces import FOLDER, expect, gpuprof, hostile

FORMATS = {
    "perfetto": "pftrace",
    "chrome": "json",
    "pprof": "pprof",
    "csv": "csv",
    "prometheus": "prom",
}


def expect_error(words, *arguments, **options):
    result = gpuprof("export", *arguments, **options)
    expect(
        f"{words} in {result.stderr}",
        (result.returncode, words.encode() in result.stderr),
        (2, True),
    )


trace = hostile(ranks=(3,))
(file,) = trace.files
expect("help", b"Examples:" in gpuprof("export", "--help").stdout, True)
for name, extension in FORMATS.items():
    to_stdout = gpuprof("export", "--format", name, file).stdout
    expect(f"{name} by extension", trace.export(extension).read_bytes(), to_stdout)
    expect_error("/dev/full", "--format", name, "-o", "/dev/full", file)

events = json.loads(trace.export("json", "--from", "3005ns", "--to", "3.03us").read_text())[
    "traceEvents"
]
kernels = {event["name"] for event in events if event.get("cat") == "kernel"}
expect("kernels in a window", kernels, {"is overlapped", "touches"})

kept = FOLDER / "kept.csv"
kept.write_text("as it was")
expect_error("give --format", "-o", FOLDER / "out.txt", file)
expect_error("csv or prometheus", "--format", "xml", file)
expect_error("no trace file", "-o", kept)
expect_error("absent.gpuprof", "-o", kept, FOLDER / "absent.gpuprof")
expect_error("is a trace", "--format", "csv", "-o", file, file)
expect("an output after errors", kept.read_text(), "as it was")
for name in ("perfetto", "pprof"):
    expect_error("terminal", "--format", name, file, stdout=os.openpty()[1])

cut = FOLDER / "cut.gpuprof"
cut.write_bytes(file.read_bytes()[:-10])
for name in FORMATS:
    result = gpuprof("export", "--format", name, cut)
    told = [b"was cut short" in text for text in (result.stdout, result.stderr)]
    expect(f"a cut trace as {name}", (result.returncode, told), (0, [True, True]))
