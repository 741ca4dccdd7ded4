"""`promtool` accepts the metrics, no series repeats, and the totals are right."""

import re
import shutil
import subprocess
from collections import Counter
from decimal import Decimal

from traces import KINDS, every_trace, expect, skip

if not shutil.which("promtool"):
    skip("promtool is not installed")
for trace in every_trace():
    text = trace.export("prom").read_text()
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    lines = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    series = {name.removeprefix("gpuprof_"): Decimal(value) for name, value in lines}
    expect("distinct series", len(series), len(lines))
    sums = Counter()
    for name, value in series.items():
        sums[re.match(r"\w+", name)[0]] += value

    for kind in KINDS:
        operations = trace.of_kind(kind)
        expect(f"{kind}s", sums[f"device_{kind}s_total"], len(operations))
        expect(
            f"{kind} time",
            sums[f"device_{kind}_seconds_total"] * 10**9,
            sum(o.ns for o in operations),
        )
        expect(
            f"{kind} bytes", sums[f"device_{kind}_bytes_total"], sum(o.bytes for o in operations)
        )
    expect("time by kernel", sums["kernel_seconds_sum"], sums["device_kernel_seconds_total"])
    expect("calls by kernel", sums["kernel_seconds_count"], sums["device_kernels_total"])
    expect("regions", sums["region_calls_total"], len(trace.regions))
    expect("lost", series["lost_records_total"], trace.lost)
    if trace.lost:
        expect(
            "a maximum", series['region_host_seconds{region="long",quantile="1"}'], Decimal("6e-6")
        )
        expect("a user counter", series['region_value_sum{region="=1+1",counter="=1+1"}'], -8)
        expect("NaN", series['region_value_sum{region="values",counter="loss"}'].is_nan(), True)
        expect("a cause", series['lost_records_by_cause_total{cause="dropped"}'], trace.lost)
        times = [region.ns for region in trace.regions if region.name == "detached"]
        bucket = 'region_host_latency_seconds_bucket{region="detached",le="0.000000999"}'
        expect("a bucket", series[bucket], len(times))
    expect(
        "histograms", sums["region_host_latency_seconds_count"], sums["region_host_seconds_count"]
    )
