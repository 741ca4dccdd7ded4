"""The ctypes example: as a program, and its class."""

import os
import threading
import unittest

import regions
from running import ProgramTest, named

LIBRARY = os.environ["LIBRARY"]


class Python(ProgramTest):
    profiler = regions.Profiler(LIBRARY)

    def test_the_program_prints_what_its_trace_holds(self):
        variables = {"GPUPROF_OUTPUT": "t.gpuprof", "LD_LIBRARY_PATH": os.path.dirname(LIBRARY)}
        out = self.call("python3", regions.__file__, variables=variables).out
        printed = {name: float(value) for name, value in map(str.split, out.splitlines())}
        self.assertEqual((printed["calls"], printed["bytes.total"]), (9, 9 << 20))
        saved = named(self.whole_report()["regions"], "compress")
        for name, value in printed.items():
            self.assertAlmostEqual(value, saved[name], 6, name)

    def test_values_keep_their_type_and_all_their_bits(self):
        for step in (1, 2):
            with self.profiler.region("größe", stream=0):
                self.profiler.record("whole", -(2**60) - step)
                self.profiler.record("real", step / 4)
                self.assertRaises(OverflowError, self.profiler.record, "whole", 2**63)
        totals = self.profiler.read("größe")
        self.assertEqual(
            [totals[name] for name in ("calls", "whole.total", "real.total")],
            [2, -(2**61) - 3, 0.75],
        )

    def test_regions_close_after_an_error(self):
        with self.assertRaises(KeyError), self.profiler.region("raises"):
            raise KeyError
        with self.profiler.region("outer"):
            with self.assertRaisesRegex(regions.ProfilerError, "empty"), self.profiler.region(""):
                self.fail()
            self.profiler.record("after", 1)
        self.assertEqual(self.profiler.read("raises")["calls"], 1)
        self.assertEqual(self.profiler.read("outer")["after.total"], 1)
        self.assertRaisesRegex(regions.ProfilerError, "a region", self.profiler.record, "after", 1)
        self.assertRaisesRegex(regions.ProfilerError, '"never"', self.profiler.read, "never")

    def test_threads(self):
        def work():
            for _ in range(500):
                with self.profiler.region("work"):
                    self.profiler.record("items", 3)

        threads = [threading.Thread(target=work) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(self.profiler.read("work")["items.total"], 4 * 500 * 3)


if __name__ == "__main__":
    unittest.main()
