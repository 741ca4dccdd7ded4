"""The lines of real Python programs, on the interpreter that PYTHON names."""

import json
import os
import subprocess
import time
import unittest
from pathlib import Path

from lines import LinesTest, source_of_stacks
from running import GPUPROF, skip

PROGRAMS = Path(__file__).with_name("programs.py")
PYTHON, VERSION = subprocess.check_output(
    [os.environ["PYTHON"], "-c", "import sys; print(sys.executable, sys.version_info[1])"],
    text=True,
).rsplit(maxsplit=1)
if not 10 <= int(VERSION) <= 14:
    skip(f"Python 3.{VERSION} has no stacks")


def line_of(text):
    return 1 + PROGRAMS.read_text().splitlines().index(text)


def program(name):
    return PYTHON, "-B", PROGRAMS, name


class Lines(LinesTest):
    def check(self, name, *options, **variables):
        return self.check_lines("-q", *options, *program(name), variables=variables)

    def test_plain_code_with_and_without_the_gil(self):
        report = self.check("plain")
        self.assertEqual({row["file"] for row in report["lines"]}, {str(PROGRAMS)})
        self.assertEqual(report["no_line"], {"operations": 0, "gpu_ns.total": 0})
        self.assertEqual(sum(row["operations"] for row in report["lines"]), 400)
        self.assertRegex(source_of_stacks(report)["reason"], rf"^Python 3\.{VERSION}\.\d+")

    def test_a_finding_gives_the_line_of_its_launch(self):
        (finding,) = self.check("one_long_kernel", GPUPROF_COMMUNICATION="kernel")["findings"]
        line = line_of("    kernel(here(times=iter([10**6])))")
        self.assertIn(f"programs.py:{line} in one_long_kernel", finding["text"])

    def test_threads_with_small_stacks(self):
        self.check("threads")

    def test_generators(self):
        self.check("generators")

    def test_asyncio(self):
        self.check("coroutines")

    def test_deep_recursion_is_cut_and_marked(self):
        self.check("recursion")
        longest = max(self.flame_paths(), key=len)
        self.assertEqual(longest[:2], ("(no region)", "(more frames)"))
        self.assertEqual(len(longest), 2 + 128 + 1)

    def test_code_that_is_compiled_and_freed(self):
        self.check("compiled")

    def test_subinterpreters(self):
        if subprocess.run([PYTHON, "-c", "import _testcapi"], capture_output=True).returncode:
            self.skipTest("this Python lacks its module for tests")
        self.check("subinterpreters")

    def test_far_lines_and_names_that_are_not_ascii(self):
        self.check("far_lines")

    def test_a_graph_replays_the_lines_of_its_capture(self):
        self.check("graphs")

    def test_forks(self):
        self.check("forks")

    def test_launches_while_python_shuts_down(self):
        self.assertEqual(len(self.check("shutdown")["lines"]), 2)

    def test_threads_that_outlive_python(self):
        # This allocator overwrites what it frees.
        self.profile("-q", *program("daemons"), variables={"PYTHONMALLOC": "malloc_debug"})
        (row,) = self.report(*self.folder.glob("*.gpuprof"))["lines"]
        self.assertIn("descend", row["function"])

    def test_packages_threads_without_python_and_waits(self):
        report = self.check("packages")
        self.assertEqual(report["no_line"], {"operations": 2, "gpu_ns.total": 75})
        wait = report["lines"][-1]
        self.assertEqual((wait["line"], wait["waits"]), (line_of("    gpu.gpu_wait()"), 1))
        self.assertEqual(wait["sync_ns.total"], report["totals"]["sync_ns"])

    def test_stacks_past_the_budget_are_folded_and_keep_their_lines(self):
        report = self.check("many_stacks", GPUPROF_TABLE_BYTES="256K")
        self.assertGreater(report["health"]["folded"], 1000)
        self.assertEqual([row["name"] for row in report["kernels"]], ["kernel"])

    def test_native_frames_lie_beneath_pythons(self):
        self.check("extension", "--stacks", "all")
        ((_, first, second, *native, last, _),) = self.flame_paths()
        self.assertRegex(f"{first}, {second}", r"programs.py:\d+ in <module>, .* in extension")
        self.assertNotIn(".py:", "".join(native))
        self.assertRegex(last, r"plugin.c:\d+ in plugin_work")


class Results(LinesTest):
    def setUp(self):
        super().setUp()
        self.line = f"programs.py:{line_of('    gpu.gpu_wait()') - 7} in packages"

    def export(self, kind):
        self.profile("-q", "-o", "t.gpuprof", *program("packages"))
        self.command(
            "export", "--format", kind, "-o", self.folder / "out", self.folder / "t.gpuprof"
        )
        return self.folder / "out"

    def test_the_text_report(self):
        text = self.profile(*program("packages")).err
        self.assertRegex(text, rf"(?s)\nLines\n.* 1 +1.00 us .*{self.line}\n")
        self.assertRegex(text, r" 2 +75 ns .*\(no line of your own\)\n")

    def test_the_timeline(self):
        events = json.loads(self.export("chrome").read_text())["traceEvents"]
        stacks = [event["args"].get("stack") for event in events if event["ph"] == "X"]
        start = "framework.py:4 in launch\nframework.py:2 in forward\n"
        self.assertRegex("|".join(filter(None, stacks)), rf"{start}{self.line}\n.*<module>\|")
        (wait,) = [event for event in events if "Synchronize" in event["name"]]
        self.assertIn(f"programs.py:{line_of('    gpu.gpu_wait()')} ", wait["args"]["stack"])
        self.assertIn(self.line.encode(), self.export("perfetto").read_bytes())

    def test_the_report_of_a_hang(self):
        process = self.start(GPUPROF, "run", "-o", "t.gpuprof", *program("hang"))
        self.addCleanup(process.communicate)
        self.addCleanup(process.terminate)
        process.stdout.readline()
        wanted = f"programs.py:{line_of('    gpu.gpu_hang()')} in hang"
        deadline, text = time.monotonic() + 60, ""
        while text.count(wanted) < 2 and time.monotonic() < deadline:
            time.sleep(0.2)
            command = [GPUPROF, "report", self.folder / "t.gpuprof"]
            text = subprocess.run(command, capture_output=True, text=True).stdout
        self.assertRegex(text, rf"cuStreamSynchronize.*{wanted}")
        self.assertRegex(text, rf"kernel.*{wanted}")

    def test_stacks_can_be_switched_off(self):
        self.profile("-q", "--stacks", "off", *program("plain"))
        self.profile("-q", *program("plain"), variables={"GPUPROF_STACKS": "OFF"})
        for trace in self.folder.iterdir():
            self.assertNotIn("lines", self.report(trace))


if __name__ == "__main__":
    unittest.main()
