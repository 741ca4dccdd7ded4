"""`gpuprof report --html`, in a real browser."""

import html
import json
import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

from workloads import HOSTILE_NAMES, NCCL, US, CommandTest, Workload, hostile_workload, training

SKIPPED = 77
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
PROBE = Path(__file__).with_name("probe.js").read_text()


def first_cells(rows):
    return [row[0].lstrip("\u25b8\u25be") for row in rows]


class Page(CommandTest):
    def look(self, *traces):
        page = self.folder / "page.html"
        self.command("report", "--html", page, *traces)
        with page.open("a") as end:
            end.write(f"<script>{PROBE}</script>")
        # No host name resolves, so the page has to do without a network.
        result = subprocess.run(
            [
                BROWSER,
                "--headless",
                "--no-sandbox",
                "--disable-gpu",
                "--window-size=1280,900",
                "--disable-background-networking",
                "--host-resolver-rules=MAP * ~NOTFOUND",
                f"--user-data-dir={self.folder}/browser",
                "--enable-logging=stderr",
                "--dump-dom",
                page.as_uri(),
            ],
            capture_output=True,
            encoding="utf-8",
            check=True,
        )
        self.assertEqual(re.findall(".*CONSOLE.*", result.stderr), [])
        return json.loads(html.unescape(re.search("<pre>(.*)</pre>", result.stdout, re.S)[1]))

    def test_tables_flame_graph_and_utilisation_show_the_workload(self):
        work = training()
        seen = self.look(self.trace(work))
        tables = seen["tables"]
        self.assertRegex(" ".join(seen["findings"]), 'starved while the host is in "load".*Fix: ')
        self.assertEqual(first_cells(tables["Regions"]), ["step", "load", "forward", "reduce"])
        self.assertEqual(tables["Kernels"][0][:4], ["gemm", "4", "2.40 ms", "39.2%"])
        self.assertEqual(first_cells(tables["Communication kernels"]), [NCCL])
        self.assertEqual(tables["Copies and sets"][0][-1], "20.0 GB/s")
        self.assertEqual(tables["Largest idle gaps"][0][:2], ["load", "5.00 ms"])
        self.assertEqual(first_cells(seen["byCalls"]), ["relu", "gemm"])
        self.assertEqual(first_cells(seen["found"]), ["step", "forward"])
        self.assertAlmostEqual(dict(seen["frames"])["gemm"], 100 * 600 / 1630, places=2)
        self.assertAlmostEqual(dict(seen["zoomed"])["gemm"], 100 * 600 / 630, places=2)

        timeline, (series,) = seen["timeline"], seen["timeline"]["devices"]
        starts = [timeline["start_ns"] + i * timeline["slice_ns"] for i in range(1000)]
        for key, left_out in ("busy_ns", None), ("compute_ns", NCCL):
            self.assertEqual(
                series[key],
                [
                    sum(
                        max(0, min(each.end, start + timeline["slice_ns"]) - max(each.start, start))
                        for each in work.operations
                        if each.name != left_out
                    )
                    for start in starts
                ],
            )
        self.assertEqual(seen["charts"], 1)

    def test_names_stay_text(self):
        trace = self.trace(hostile_workload()).rename(self.folder / "<img id=injected>.gpuprof")
        seen = self.look(trace)
        self.assertEqual(seen["title"], f"gpuprof report: {trace.name}")
        self.assertFalse(seen["injected"] or seen["overflows"])
        expected = HOSTILE_NAMES[:3] + [
            "\\u001b[2J\\u202eevil\\xff \u65e5\u672c\U0001f680",
            "__proto__",
            "x" * 600 + "\u2026",
        ]
        self.assertEqual(first_cells(seen["tables"]["Regions"]), expected)
        labels = [*expected[:-1], "x" * 72 + "..."]
        self.assertCountEqual(first_cells(seen["tables"]["Kernels"]), labels)

    def test_thousands_of_rows_make_a_small_document(self):
        work = Workload()
        for number in range(3000):
            with work.region(f"region {number}"):
                work.run(f"kernel {number}", US)
        seen = self.look(self.trace(work))
        self.assertEqual(len(seen["tables"]["Kernels"]), 25)
        self.assertLess(seen["elements"], 2000)

    def test_ranks_without_gpu_tracing_have_a_page_that_says_so(self):
        traces = [self.trace(training(), rank, GPUPROF_KERNELS="off") for rank in (0, 1)]
        seen = self.look(*traces)
        self.assertEqual(first_cells(seen["tables"]["Processes"]), ["rank 0", "rank 1"])
        self.assertIn('Source "kernels" is off', "".join(seen["notes"]))
        self.assertEqual((seen["charts"], dict(seen["frames"])["step"]), (0, 100))

    def test_an_empty_trace_has_a_page(self):
        self.assertEqual(self.look(self.trace(Workload()))["tables"], {})


if __name__ == "__main__":
    if not BROWSER:
        print("skipped: chromium is not installed")
        sys.exit(SKIPPED)
    unittest.main()
