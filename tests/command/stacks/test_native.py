"""The lines of compiled programs."""

import ctypes.util
import os
import platform
import shutil
import unittest
from collections import Counter

from lines import LinesTest, printed_lines, reported_lines, source_of_stacks
from running import skip

NATIVE, PLUGIN_A, PLUGIN_B = (os.environ[name] for name in ("NATIVE", "PLUGIN_A", "PLUGIN_B"))
if not ctypes.util.find_library("dw"):
    skip("libdw is not installed")


class Native(LinesTest):
    def test_inlining_recursion_callbacks_and_small_stacks(self):
        self.check_lines("--stacks", "native", NATIVE)
        self.assertRegex(self.process.err, r"native.c:\d+ in recurse\n")
        paths = [[frame.split(" in ")[-1] for frame in path] for path in self.flame_paths()]
        self.assertIn(["main", "around_inlined", "inlined", "kernel"], [p[-4:] for p in paths])
        self.assertIn(["(no region)", "(more frames)", *["recurse"] * 128, "kernel"], paths)
        self.assertNotRegex(str(self.flame_paths()), "fake_|gpu_kernel|callback|gpuprof.so")

    @unittest.skipIf(os.environ["SANITIZE"], "the trace then shares the program's descriptors")
    def test_the_unwinder_leaves_the_programs_descriptors_alone(self):
        self.check_lines("--stacks=native", NATIVE, "descriptors")

    def test_libraries_that_take_each_others_addresses(self):
        self.check_lines("--stacks=native", NATIVE, "plugins", *[PLUGIN_A, PLUGIN_B] * 3)
        for path in self.flame_paths():
            functions = [frame.split(" in ")[-1] for frame in path[-4:-1]]
            self.assertEqual(functions, ["main", "call_plugin", "plugin_work"])

    @unittest.skipUnless(platform.machine() == "x86_64", "libunwind is used only on x86-64")
    @unittest.skipIf("thread" in os.environ["SANITIZE"], "libunwind is not used under TSan")
    def test_a_library_with_another_shape_of_frame_at_the_same_address(self):
        plugins = [os.environ["RESHAPED_A"], os.environ["RESHAPED_B"]]
        self.profile("--stacks=native", NATIVE, "plugins", *plugins)
        (row,) = self.whole_report()["lines"]
        self.assertEqual((row["function"], row["operations"]), ("call_plugin", 2))

    def test_a_library_that_is_rebuilt_or_removed_gives_no_name(self):
        plugin = self.folder / "plugin.so"
        shutil.copy(PLUGIN_A, plugin)
        self.check_lines("--stacks=native", NATIVE, "plugins", "./plugin.so")
        for change, reason in [
            (lambda: shutil.copy(PLUGIN_B, plugin), "plugin.so has been rebuilt"),
            (lambda: plugin.write_text("text"), "plugin.so has been rebuilt"),
            (plugin.unlink, "plugin.so cannot be read"),
            (lambda: os.mkfifo(plugin), "plugin.so cannot be read"),
        ]:
            change()
            report = self.whole_report()
            self.assertEqual(reported_lines(report), {("plugin.so", 0, ""): 200})
            self.assertIn(reason, source_of_stacks(report)["reason"])

    def test_a_program_without_python_has_no_stacks_by_default(self):
        self.profile(NATIVE)
        report = self.whole_report()
        self.assertNotIn("lines", report)
        self.assertIn("--stacks native", source_of_stacks(report)["reason"])

    @unittest.skipIf(os.environ["SANITIZE"], "a sanitizer's runtime must be loaded first")
    def test_other_pythons_get_a_reason(self):
        for version, reason in [
            ("3.9.18 (main)", "Python 3.9.18 is not supported"),
            ("3.15.0 (main)", "Python 3.15.0 is not supported"),
            ("3.14.0b2 (main)", "Python 3.14.0b2 is not supported"),
            ("3.13.1 experimental free-threading build", "this build of Python 3.13.1 is not"),
        ]:
            variables = {"LD_PRELOAD": os.environ["OTHER_PYTHON"], "TEST_PYTHON_VERSION": version}
            self.assertIn(reason, self.profile(NATIVE, variables=variables).err)

    def test_a_bad_setting(self):
        self.assertIn(
            "python, native, all or off", self.profile("--stacks=java", NATIVE, code=2).err
        )


class Linked(LinesTest):
    def test_it_reads_its_own_lines(self):
        for program in os.environ["LINKED"], os.environ["LINKED_STATIC"]:
            launched, lines, frames, inner, _ = self.call(program, "native").out.split("--\n")
            self.assertEqual(printed_lines(lines), printed_lines(launched))
            self.assertEqual(frames.split()[:2], ["step", "main"])
            in_region = {line: ns for line, ns in printed_lines(lines).items() if ns == 60}
            self.assertEqual(printed_lines(inner), Counter(in_region))

    def test_it_has_no_stacks_unless_it_asks(self):
        self.assertEqual(self.call(os.environ["LINKED"]).out.split("--\n")[1:], [""] * 4)


if __name__ == "__main__":
    unittest.main()
