"""`gpuprof run` on a program that launches kernels on the fake GPU."""

import os
import unittest

from running import ProgramTest, skip

STEPS = os.environ.get("STEPS_GPU") or skip("the CUDA Toolkit's headers were not found")


class Injection(ProgramTest):
    def check(self, options, steps, kernels, regions):
        result = self.profile(*options, STEPS, *steps.split())
        self.assertEqual(self.files(), ["steps_gpu.gpuprof"])
        report = self.whole_report()
        self.assertEqual({row["name"]: row["calls"] for row in report["kernels"]}, kernels)
        self.assertEqual({row["name"]: row["kernels"] for row in report["regions"]}, regions)
        self.assertIn("Kernels", result.err)

    def test_a_program_without_nvtx(self):
        self.check((), "cuInit kernel a kernel a kernel b", {"a": 2, "b": 1}, {})

    def test_kernels_belong_to_the_ranges_that_launched_them(self):
        self.check(
            (),
            "cuInit push outer kernel a push inner kernel b pop pop kernel b",
            {"a": 1, "b": 2},
            {"outer": 2, "inner": 1},
        )

    def test_a_range_that_opens_before_cuda_starts(self):
        self.check(
            (),
            "push main cuInit push step kernel a pop kernel a pop",
            {"a": 2},
            {"main": 2, "step": 1},
        )

    def test_only_between_the_cuda_profiler_calls(self):
        steps = (
            "cuInit push early kernel a pop cuProfilerStart push inside kernel b pop "
            "cuProfilerStop push late kernel c pop"
        )
        self.check(["--cuda-profiler"], steps, {"b": 1}, {"inside": 1})


if __name__ == "__main__":
    unittest.main()
