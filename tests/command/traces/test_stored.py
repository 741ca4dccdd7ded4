"""Traces of each format version must stay readable, so these files are never written again.

v1.gpuprof is made up, and was written by ../exports/script_to_trace.c. It has 8 blocks of:

    step       1 ms, with the counters items = 2**i and loss = 0.5
      load     200 us, with a copy of 4096 bytes that takes 50 us
      forward  600 us, with gemm(float*) for 300 + i us and twice relu for 10 us
    a synchronisation of 100 us, and a reading of power_w = 300 + i

v2.gpuprof is a flight record from the fakes. Each of its 3 spans, `request`, launches a graph whose
region `layer` has flops = 7000 and runs gemm(float*) for 300 us.
"""

import csv
import unittest
from pathlib import Path

from running import ProgramTest, instances, named, trace_warning

V1 = Path(__file__).with_name("v1.gpuprof")
US = 1000
GEMM_NS = sum(300 + i for i in range(8)) * US


class Version1(ProgramTest):
    def test_it_opens_whole_with_its_totals(self):
        report = self.report(V1)
        self.assertEqual((report["health"]["lost"], trace_warning(report)), (0, ""))
        self.assertEqual(instances(report["tree"]), {"step": 8, "step/load": 8, "step/forward": 8})
        step = named(report["regions"], "step")
        self.assertEqual(
            [step[f"{key}.total"] for key in ("host_ns", "items", "loss", "gpu_ns")],
            [8000 * US, 255, 4.0, GEMM_NS + 8 * (50 + 20) * US],
        )
        kernels = {row["name"]: (row["calls"], row["gpu_ns.total"]) for row in report["kernels"]}
        self.assertEqual(kernels, {"gemm(float*)": (8, GEMM_NS), "relu": (16, 160 * US)})
        (copies,) = report["transfers"]
        self.assertEqual(
            [copies[key] for key in ("calls", "bytes", "gpu_ns.total")], [8, 8 * 4096, 400 * US]
        )
        self.assertEqual(report["totals"]["sync_ns"], 800 * US)
        self.assertEqual([row["uuid"] for row in report["devices"]], ["GPU-0"])

    def test_its_readings(self):
        rows = csv.DictReader(self.command("export", "--format", "csv", V1).stdout.splitlines())
        self.assertEqual(
            [float(row["value"]) for row in rows if row["name"] == "power_w"],
            [300 + i for i in range(8)],
        )


class Version2(ProgramTest):
    def test_replayed_instances_have_no_host_time(self):
        report = self.report(V1.with_name("v2.gpuprof"))
        self.assertEqual((report["health"]["lost"], trace_warning(report)), (0, ""))
        self.assertEqual(instances(report["tree"]), {"request": 3, "request/layer": 3})
        layer = named(report["regions"], "layer")
        self.assertEqual(
            [layer.get(f"{key}.total") for key in ("host_ns", "gpu_ns", "flops")],
            [None, 900 * US, 21000],
        )
        self.assertIn("saved", named(report["sources"], "flight")["reason"])


if __name__ == "__main__":
    unittest.main()
