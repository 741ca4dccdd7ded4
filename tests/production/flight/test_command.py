"""Rotation, flight records and reruns, as the command shows them."""

import json
import os
import re
import unittest

from running import ProgramTest, named

REQUESTS = os.environ["REQUESTS"]


class Command(ProgramTest):
    def listed(self, result, kind):
        return [os.path.basename(path) for path in re.findall(f"^{kind}: (.*)$", result.err, re.M)]

    def test_run_lists_the_segments_that_are_left_and_they_read_as_one_process(self):
        result = self.profile("-o", "t.gpuprof", "--output-bytes", "1 mb", REQUESTS, 3000)
        files = self.files()
        self.assertNotIn("t.part000001.gpuprof", files)
        self.assertEqual(self.listed(result, "Trace"), (files[1:] + files[:1])[:8])
        report = self.whole_report()
        self.assertNotIn("processes", report)
        requests = named(report["regions"], "request")
        self.assertEqual(requests["serial.max"], 2999)
        self.assertEqual(requests["serial.min"], 3000 - requests["calls"])
        self.assertRegex(result.err, rf"\b{requests['calls']}\b.*request")

    def test_each_process_rotates_its_own_trace(self):
        self.profile("-o", "t.gpuprof", "--output-bytes", "1M", REQUESTS, 400, 2)
        self.assertIn("t.2.part000001.gpuprof", self.files())
        self.assertEqual(len(self.whole_report()["processes"]), 3)
        self.assertEqual(self.tree(), {"request": 1200})

    def test_a_rerun_leaves_nothing_of_the_earlier_run_in_reach(self):
        self.profile("-o", "t.2024.gpuprof", REQUESTS, 1)
        self.profile("-o", "t.gpuprof", "--output-bytes", "1M", REQUESTS, 300, 3)
        (self.folder / "t.4.gpuprof").write_text("no trace")
        self.profile("-o", "t.gpuprof", REQUESTS, 2, 1)
        self.assertEqual(
            [name for name in self.files() if name.endswith(".gpuprof")],
            ["t.1.gpuprof", "t.2024.gpuprof", "t.4.gpuprof", "t.gpuprof"],
        )
        self.assertEqual(self.tree("t.1.gpuprof"), {"request": 2})
        self.assertEqual(self.tree("*.gpuprof.1"), {"request": 1200})

    def test_run_saves_and_lists_flight_records_with_or_without_a_trace(self):
        result = self.profile("-o", "t.gpuprof", "--flight-when", "req* > 0ns", REQUESTS, 1)
        (saved,) = self.listed(result, "Flight record")
        self.assertEqual(self.files(), [saved, "t.gpuprof"])
        self.assertEqual(self.tree(), {"request": 1})

        result = self.profile(
            "-o",
            os.devnull,
            "--flight-when",
            "* > 0ns",
            "--flight-time",
            "1h",
            "--flight-output",
            "only",
            "sh",
            "-c",
            'cd /; "$0" 1',
            REQUESTS,
        )
        self.assertEqual(result.err, f"Flight record: {(self.folder / 'only').resolve()}\n")
        self.assertEqual(self.tree("only"), {"request": 1})

    def test_a_bad_flag_stops_the_command_before_the_program_starts(self):
        for flag, value, cause in (
            ("--flight-when", "request > 5", "with its unit"),
            ("--flight-output", "absent/f", "cannot be written"),
            ("--output-bytes", "5", "1M or more"),
        ):
            self.assertIn(cause, self.profile(flag, value, "touch", "ran", code=2).err)
        self.assertEqual(self.files(), [])

    def test_a_segment_is_exported_on_a_time_axis_of_its_own(self):
        self.profile("-q", "-o", "t.gpuprof", "--output-bytes", "1M", REQUESTS, 400)
        segment = self.folder / "t.part000002.gpuprof"
        self.command("export", "--format", "chrome", "-o", self.folder / "out", segment)
        events = json.loads((self.folder / "out").read_text())["traceEvents"]
        times = [event["ts"] for event in events if event.get("name") == "request"]
        self.assertEqual(len(times), self.tree(segment.name)["request"])
        self.assertEqual(times, sorted(times))
        self.assertLess(times[-1], 600e6)


if __name__ == "__main__":
    unittest.main()
