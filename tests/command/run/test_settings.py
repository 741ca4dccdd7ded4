"""Variables that cannot be honoured, and where the children of a program write."""

import fcntl
import os
import unittest
from pathlib import Path

from running import ProgramTest, named, nvtx_program

STEPS = nvtx_program("STEPS")
LINKED = nvtx_program("STEPS_SHARED")
WORK = ("push", "a", "pop")
FORKS = unittest.skipIf(os.environ["SANITIZE"], "the sanitizers' own state does not survive a fork")


class Settings(ProgramTest):
    def lines(self, *steps, **settings):
        variables = {f"GPUPROF_{name}": value for name, value in settings.items()}
        variables["NVTX_INJECTION64_PATH"] = nvtx_program("LIBRARY")
        return self.call(STEPS, *steps, variables=variables).err.splitlines()

    def test_good_variables_are_silent(self):
        self.assertEqual(self.lines(*WORK, OUTPUT="t.gpuprof", KERNELS="false", SAMPLE=""), [])

    @FORKS
    def test_each_bad_variable_gets_one_line_and_the_others_work(self):
        bad = {
            "WAIT_MS": "soon",
            "LOG_BYTES": "1K",
            "OUPUT": "x",
            "PROMETHEUS": "missing/a.prom",
            "FLIGHT_WHEN": "b > 50, a > 1ms, SIGNONE",
            "CUPTI_PATH": "missing.so",
            "STACKS": "python",
            "SAMPLE": "no_such_gauge",
        }
        steps = ("push", "a", "sleep", 5, "pop", "fork", *WORK, "exit", 0)
        lines = self.lines(*steps, OUTPUT="t.gpuprof", FLIGHT_OUTPUT="f.gpuprof", **bad)
        # What shows only at a run's end is told by the child too, which ends first.
        late = ("SAMPLE", "CUPTI_PATH")
        for name in bad:
            count = sum(f"GPUPROF_{name} " in line or f"{name})" in line for line in lines)
            self.assertIn(count, (1, 2) if name in late else (1,), (name, lines))
        self.assertIn("did you mean GPUPROF_OUTPUT?", "".join(lines))
        self.assertIn("(using 64", "".join(lines))
        self.assertEqual(self.tree("t*.gpuprof"), {"a": 2})
        self.assertIn("f.gpuprof", self.files())

    def test_a_file_that_cannot_be_made_is_heard_through_prof_init_too(self):
        result = self.call(LINKED, "init", variables={"GPUPROF_OUTPUT": "missing/t"}, code=99)
        self.assertIn("gpuprof: warning: GPUPROF_OUTPUT cannot be honoured", result.err)

    def test_the_processes_of_one_command_complain_once(self):
        variables = {"GPUPROF_OUPUT": "x", "GPUPROF_PROMETHEUS": "missing/a.prom"}
        script = '"$0" mark a; "$0" mark a'
        result = self.profile("-q", "sh", "-c", script, STEPS, variables=variables)
        self.assertEqual(len(result.err.splitlines()), 2, result.err)

    def test_a_bad_cap_is_still_a_cap_and_deletes_no_earlier_file(self):
        self.lines(*WORK, OUTPUT="t.gpuprof", OUTPUT_BYTES="1G")
        with (self.folder / "t.gpuprof").open("ab") as earlier:
            earlier.truncate(2 << 20)
        (line,) = self.lines(*WORK, OUTPUT="t.gpuprof", OUTPUT_BYTES="plenty")
        self.assertIn("(using 1", line)
        self.assertEqual(self.files(), ["t.gpuprof", "t.gpuprof.1"])
        self.lines(*WORK, OUTPUT="t.gpuprof", OUTPUT_BYTES="1Mi")
        self.assertEqual(self.files(), ["t.gpuprof", "t.gpuprof.2"])

    @FORKS
    def test_a_child_in_another_folder_writes_beside_its_parent(self):
        (self.folder / "sub").mkdir()
        forked = ("fork", *WORK, "exit", 0)
        started = ("fork", "exec", *WORK, "exit", 0)
        paths = {"OUTPUT": "t.gpuprof", "PROMETHEUS": "m.prom", "FLIGHT_OUTPUT": "f.gpuprof"}
        self.lines(*WORK, "cd", "sub", *forked, *started, FLIGHT_WHEN="a > 0ns", **paths)
        self.assertEqual(list((self.folder / "sub").iterdir()), [])
        self.assertEqual(self.tree("t*.gpuprof"), {"a": 3})

    def test_a_metrics_file_finds_a_number_among_many_processes(self):
        for number in range(300):
            lock = (self.folder / (f".m.{number}.prom.lock" if number else ".m.prom.lock")).open(
                "w"
            )
            self.addCleanup(lock.close)
            fcntl.flock(lock, fcntl.LOCK_EX)
        self.assertEqual(self.lines(*WORK, PROMETHEUS="m.prom"), [])
        self.assertEqual([path.name for path in self.folder.glob("m.*")], ["m.300.prom"])

    def test_the_time_stamp_counter_is_used_only_if_the_kernel_uses_it(self):
        self.lines(*WORK, OUTPUT="t.gpuprof")
        kernels = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource")
        is_tsc = kernels.exists() and kernels.read_text() == "tsc\n"
        clock = named(self.whole_report()["sources"], "host")["reason"]
        self.assertEqual(clock, "time-stamp counter" if is_tsc else "CLOCK_MONOTONIC")


if __name__ == "__main__":
    unittest.main()
