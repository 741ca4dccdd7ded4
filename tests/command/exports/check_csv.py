"""Python's CSV reader finds each record, and no cell that a spreadsheet would compute."""

import csv
import re
from collections import Counter, defaultdict

from traces import HOUR_NS, KINDS, every_trace, expect

for trace in every_trace():
    by_kind = defaultdict(list)
    with trace.export("csv").open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file, strict=True):
            expect("a row has every column and no more", None in row or None in row.values(), False)
            for column in ("name", "region", "host"):
                expect(f"{row[column]} is a formula", re.match(r"\s*[-=+@]", row[column]), None)
                row[column] = row[column].removeprefix("'")
            by_kind[row["kind"]].append(row)

    for kind in KINDS:
        got = Counter((int(row["duration_ns"]), int(row["bytes"] or 0)) for row in by_kind[kind])
        expect(kind, got, Counter((each.ns, each.bytes) for each in trace.of_kind(kind)))
    got = Counter((row["name"], int(row["duration_ns"])) for row in by_kind["region"])
    expect("regions", got, Counter((each.name, each.ns) for each in trace.regions))
    expect("waits", len(by_kind["sync"]), trace.syncs + trace.blocking_copies)
    copy_calls = [row for row in by_kind["sync"] if "Memcpy" in row["name"]]
    expect("waits that name a copy's call", len(copy_calls), trace.blocking_copies)
    warnings = [row["name"] for row in by_kind["warning"]]
    expect("warnings", warnings, [f"Records lost: {trace.lost}"] if trace.lost else [])
    if not trace.lost:
        continue

    kernels = by_kind["kernel"]
    got = Counter((row["name"], row["region"], not row["launch_ns"]) for row in kernels)
    wanted = Counter(
        (o.name, " > ".join(o.path or ()), o.path is None) for o in trace.of_kind("kernel")
    )
    expect("names and paths", got, wanted)
    late = {
        (row["rank"], int(row["start_ns"]) - HOUR_NS)
        for row in kernels
        if row["name"] == "an hour on"
    }
    expect("late kernels", late, {("3", 101), ("3", 102), ("5", 101), ("5", 102)})
    losses = [row["value"] for row in by_kind["counter"] if row["name"] == "loss"]
    expect("a counter", losses, ["0.30000000000000004", "", "", "-2.5"] * 2)
    expect(
        "readings",
        [float(row["value"]) for row in by_kind["reading"]],
        [300.5, 301.5, 302.5, 303.5] * 2,
    )
