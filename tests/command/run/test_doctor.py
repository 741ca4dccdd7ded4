"""`gpuprof doctor`, with drivers that are put in front of any real one."""

import os
import re
import shutil
import unittest

from running import GPUPROF, ProgramTest

FAKES = os.environ.get("FAKES")


class Doctor(ProgramTest):
    def findings(self, command=GPUPROF, **variables):
        """Each topic's verdict and text."""
        process = self.start(command, "doctor", variables=variables)
        lines = process.communicate(timeout=120)[0].splitlines()
        rows = [re.fullmatch(r"(ok|GAP) +(\w+) +(.+)", line) for line in lines]
        self.assertTrue(all(rows), lines)
        self.assertEqual(process.returncode, any(row[1] == "GAP" for row in rows))
        return {row[2]: f"{row[1]}: {row[3]}" for row in rows}

    def test_without_a_driver_it_says_what_works_and_what_to_do(self):
        (self.folder / "libcuda.so.1").write_text("")
        found = self.findings(LD_LIBRARY_PATH=self.folder)
        self.assertEqual(list(found), ["library", "driver", "CUPTI", "permissions"])
        self.assertRegex(found["driver"], "^GAP: .*NVTX and reading traces work.*--gpus all")
        self.assertTrue(os.path.isfile(found["library"].removeprefix("ok: ")), found)

    @unittest.skipUnless(FAKES, "the fake driver needs the CUDA headers")
    def test_with_a_driver_it_lists_the_devices(self):
        found = self.findings(LD_LIBRARY_PATH=FAKES)
        self.assertRegex(found["driver"], r"^ok: driver for CUDA \d+\.\d")
        self.assertRegex(found["device"], r"^ok: \d+: .+, compute capability \d+\.\d, GPU-")
        self.assertRegex(found["CUPTI"], "^ok: ")

    @unittest.skipUnless(FAKES, "the fake driver needs the CUDA headers")
    def test_a_wrong_cupti_path_is_named(self):
        found = self.findings(LD_LIBRARY_PATH=FAKES, GPUPROF_CUPTI_PATH="absent/libcupti.so")
        self.assertRegex(found["CUPTI"], "^GAP: .*absent/libcupti.so")

    def test_a_command_that_has_lost_its_library(self):
        (self.folder / "bin").mkdir()
        alone = shutil.copy(GPUPROF, self.folder / "bin")
        self.assertRegex(self.findings(alone)["library"], "^GAP: libgpuprof.* install it again")
        self.assertIn("install both again", self.call(alone, "run", "true", code=2).err)


if __name__ == "__main__":
    unittest.main()
