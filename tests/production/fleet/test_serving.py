"""examples/serving leaves its totals as metrics, and its slow request in a trace."""

import csv
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SERVING, COMMAND = sys.argv.pop(1), sys.argv.pop(1)
LONG_TOKENS = 4000
TOKENS = [LONG_TOKENS if i == 150 else 5 + i % 20 for i in range(200)]


class Serving(unittest.TestCase):
    def check_metrics(self, file):
        lines = [line.rsplit(" ", 1) for line in file.read_text().splitlines() if line[0] != "#"]
        series = {name.removeprefix("gpuprof_"): float(value) for name, value in lines}
        request = '{process="serving",region="request"'
        self.assertEqual(series[f"region_calls_total{request}}}"], len(TOKENS))
        self.assertEqual(series[f'region_value_sum{request},counter="tokens"}}'], sum(TOKENS))
        buckets = f"region_host_latency_seconds_bucket{request}"
        self.assertEqual(series[f'{buckets},le="+Inf"}}'], len(TOKENS))
        self.assertLess(series[f'{buckets},le="0.249561087"}}'], len(TOKENS))
        self.assertEqual(series['lost_records_total{process="serving"}'], 0)
        self.assertEqual(series['running{process="serving"}'], 0)

    def rows_of(self, trace):
        text = subprocess.check_output([COMMAND, "export", "--format", "csv", trace], text=True)
        return list(csv.DictReader(text.splitlines()))

    def test_metrics_and_trace(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        # On a busy machine another request may be slow first, and must not use up the one save.
        settings = {"GPUPROF_FLIGHT_GAP_MS": "1", "CUDA_VISIBLE_DEVICES": ""}
        subprocess.run([SERVING], cwd=folder, env=settings, check=True)
        self.check_metrics(folder / "serving.prom")

        rows = [row for trace in folder.glob("slow*.gpuprof") for row in self.rows_of(trace)]
        starts = {row["start_ns"] for row in rows if row["value"] == str(LONG_TOKENS)}
        requests = [row for row in rows if row["region"] == "request" and row["kind"] == "region"]
        slow = [row for row in requests if row["start_ns"] in starts]
        self.assertTrue(slow, "no trace holds the long request")
        self.assertGreater(int(slow[0]["duration_ns"]), 250e6)
        decodes = [int(row["duration_ns"]) for row in rows if row["name"] == "decode"]
        self.assertGreater(max(decodes), 250e6)


unittest.main()
