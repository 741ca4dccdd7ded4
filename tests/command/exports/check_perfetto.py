"""Perfetto's engine reads both timeline formats, and finds each slice with its own duration."""

import os
import shutil
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

from traces import CATEGORIES, as_plain, every_trace, expect, skip

ENGINE = shutil.which("perfetto-sql") or Path(
    os.environ["GPUPROF_WORKLOADS"], "../tools/perfetto-sql"
)
QUERIES = {
    "slices": "category, hex(name), dur from slice",
    "errors": "name, value from stats where value > 0 and severity != 'info' or "
    "value > 0 and (name like '%error%' or name like 'flow%' or name like 'misplaced%')",
    "arrows": "a.category, b.category from flow join slice a on a.id = slice_out "
    "join slice b on b.id = slice_in",
    "counters": "hex(t.name), c.value, c.ts from counter c join counter_track t on t.id = track_id "
    "order by t.id, ts",
    "processes": "name from process where name like '%rank%'",
    "late": "ts from slice where name = 'an hour on'",
    "nested": "count(*) from slice a join slice b on b.id = a.parent_id where b.name = 'long'",
    "grids": "distinct int_value from args where key like '%.grid[2]'",
}


def query(path):
    commands = [f"select '{key}', * from (select {sql})" for key, sql in QUERIES.items()]
    tables = defaultdict(list)
    for line in subprocess.check_output([ENGINE, path, *commands], text=True).splitlines():
        key, *cells = line.split("\t")
        tables[key].append(tuple(cells))
    return tables


def expect_slices(what, got, wanted, is_json):
    """The engine truncates the product of a JSON duration and 1000, and so can lose 1 ns."""
    expect(
        what, got, Counter((name, int(ns / 1000 * 1000) if is_json else ns) for name, ns in wanted)
    )


def check_slices(trace, tables, is_json):
    slices = defaultdict(Counter)
    for category, name, ns in tables["slices"]:
        known = trace.made_up or category not in CATEGORIES.values()
        slices[category][as_plain(bytes.fromhex(name).decode()) if known else None, int(ns)] += 1
    for kind, category in CATEGORIES.items():
        expect_slices(
            category, slices[category], ((o.name, o.ns) for o in trace.of_kind(kind)), is_json
        )
    expect_slices(
        "regions", slices["user_annotation"], ((r.name, r.ns) for r in trace.regions), is_json
    )
    expect("calls", sum(slices["cuda_runtime"].values()), trace.launches + trace.syncs)
    expect("waits", slices["cuda_runtime"]["Synchronize", 77], trace.syncs)
    warnings = [name for name, _ in slices["gpuprof"] if name.startswith("Records")]
    expect("warnings", warnings, [f"Records lost: {trace.lost}"] if trace.lost else [])
    if trace.made_up:
        projected = ((r.name, r.gpu_span_ns) for r in trace.regions if r.gpu_span_ns)
        expect_slices("projected regions", slices["gpu_user_annotation"], projected, is_json)


def check_arrows(trace, tables, is_json):
    delays = [each.delay_ns for each in trace.operations if each.delay_ns is not None]
    forwards = sum(delay >= is_json for delay in delays)
    from_launch = Counter(start in ("cuda_runtime", "gpuprof") for start, _ in tables["arrows"])
    expect(
        "arrows",
        from_launch,
        +Counter({True: forwards, False: 0 if is_json else len(delays) - forwards}),
    )


def check_counters(trace, tables):
    points = defaultdict(list)
    for name, value, time in tables["counters"]:
        points[bytes.fromhex(name).decode().removesuffix(" value")].append(
            (float(value), int(time))
        )

    def area(name):
        return sum(a[0] * (b[1] - a[1]) for a, b in zip(points[name], points[name][1:]))

    for name, total in (
        ("Operations running", sum(each.ns for each in trace.operations)),
        ("Copy bandwidth (GB/s)", sum(each.bytes for each in trace.of_kind("memcpy") if each.ns)),
    ):
        expect(
            f"{area(name)} under {name} is {total}", abs(area(name) - total) <= total / 1e5, True
        )
    if trace.lost:
        expect("a counter", [value for value, _ in points["loss"]], [0.1 + 0.2, -2.5] * 2)
        expect(
            "a reading", [value for value, _ in points["watts"]], [300.5, 301.5, 302.5, 303.5] * 2
        )


def check_hostile(tables):
    owners = Counter(name.split("(rank ")[1][0] for (name,) in tables["processes"])
    expect("a process and two devices for each rank", owners, Counter({"3": 3, "5": 3}))
    first, second = sorted({int(time) for (time,) in tables["late"]})
    expect("the gap between late kernels", second - first, 1)
    expect("regions inside a long one", tables["nested"], [("5000",)])
    expect("grids", tables["grids"], [("400",)])


if not os.access(ENGINE, os.X_OK) or not shutil.which("node"):
    skip("perfetto-sql, or Node.js for it, is missing")
for each in every_trace():
    for extension in ("pftrace", "json"):
        result = query(each.export(extension))
        expect("errors", result["errors"], [])
        check_slices(each, result, extension == "json")
        check_arrows(each, result, extension == "json")
        check_counters(each, result)
        if each.lost:
            check_hostile(result)
