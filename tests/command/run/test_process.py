"""`gpuprof run` follows a program's children, and otherwise stays out of its way."""

import fcntl
import os
import signal
import termios
import unittest

from running import GPUPROF, ProgramTest, nvtx_program

STEPS = nvtx_program("STEPS")


class Passing(ProgramTest):
    def test_the_report_goes_to_stderr_and_the_programs_streams_are_its_own(self):
        result = self.profile(
            "-o",
            "t.gpuprof",
            "sh",
            "-c",
            'cat; echo "$1" >&2; "$0" mark work',
            STEPS,
            "--help",
            stdin="typed",
        )
        trace = self.folder.resolve() / "t.gpuprof"
        self.assertEqual(result.out, "typed")
        self.assertEqual(result.err, f"--help\n\n{self.text(trace)}Trace: {trace}\n")
        self.assertIn("work", result.err)

    def test_quiet_writes_only_the_trace(self):
        self.assertEqual(self.profile("-q", STEPS, "mark", "work").err, "")
        self.assertEqual(self.tree(), {"work": 1})

    def test_exit_codes(self):
        for code in (1, 42, 255):
            self.assertIn("work", self.profile(STEPS, "mark", "work", "exit", code, code=code).err)

    def test_the_exit_code_survives_a_closed_stderr(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        self.profile(STEPS, "mark", "work", "exit", 42, code=42, stderr=writer)

    def test_the_exit_code_survives_a_report_that_fails(self):
        result = self.profile(
            "sh", "-c", '"$0" mark work; echo junk >sh.gpuprof; exit 42', STEPS, code=42
        )
        self.assertIn("sh.gpuprof: this is not a gpuprof trace", result.err)

    def test_a_program_that_is_killed_kills_the_command_likewise(self):
        for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGPIPE):
            result = self.profile(STEPS, "mark", "work", "raise", int(number), code=-number)
            self.assertEqual("was cut short" in result.err, number == signal.SIGKILL)

    def start_waiting(self, number, **options):
        process = self.start(
            GPUPROF, "run", STEPS, "push", "work", "await", int(number), "pop", **options
        )
        self.assertEqual(process.stdout.readline(), "waiting\n")
        return process

    def test_signals_reach_the_program(self):
        for name in ("INT", "TERM", "HUP", "QUIT", "USR1", "USR2", "ALRM"):
            number = signal.Signals[f"SIG{name}"]
            process = self.start_waiting(number)
            process.send_signal(number)
            self.assertEqual(int(self.finish(process).out), number)
            self.assertIn("work", process.err)

    def start_on_terminal(self, number):
        keyboard, terminal = os.openpty()
        self.addCleanup(os.close, terminal)
        return open(keyboard, "wb", buffering=0), self.start_waiting(
            number,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(terminal, termios.TIOCSCTTY, 0),
        )

    def test_control_c_leaves_the_command_to_report(self):
        keyboard, process = self.start_on_terminal(signal.SIGINT)
        with keyboard:
            keyboard.write(b"\x03")
            self.assertEqual(int(self.finish(process).out), signal.SIGINT)
        self.assertIn("work", process.err)

    def test_a_hangup_reaches_the_program_though_the_command_leads_the_session(self):
        keyboard, process = self.start_on_terminal(signal.SIGHUP)
        keyboard.close()
        self.assertEqual(int(self.finish(process).out), signal.SIGHUP)

    def test_programs_that_cannot_be_run(self):
        (self.folder / "data").write_text("")
        for program, code, cause in (("./absent", 127, "No such file"), ("./data", 126, "denied")):
            self.assertRegex(self.profile(program, code=code).err, f"{program} cannot be.*{cause}")
        self.assertEqual(self.files(), ["data"])

    def test_a_program_with_nothing_to_record(self):
        self.assertIn("no trace was written", self.profile(STEPS, "exit", 3, code=3).err)
        self.assertEqual(self.files(), [])


class Children(ProgramTest):
    @unittest.skipIf(os.environ["SANITIZE"], "the sanitizers' own locks do not survive a fork")
    def test_a_forked_child_has_its_own_trace(self):
        result = self.profile(
            STEPS,
            "mark",
            "before",
            "push",
            "parent",
            "fork",
            "mark",
            "child",
            "pop",
            "exit",
            0,
            "pop",
        )
        self.assertEqual(self.tree("steps.gpuprof"), {"before": 1, "parent": 1})
        self.assertEqual(self.tree("steps.1.gpuprof"), {"child": 1})
        self.assertEqual(result.err.count("gpuprof report, after"), 1)
        self.assertRegex(result.err, r"(?m)  child$")

    def test_a_child_that_forks_and_execs(self):
        self.profile(STEPS, "push", "parent", "fork", "exec", "mark", "child", "exit", 0, "pop")
        self.assertEqual(self.tree(), {"parent": 1, "child": 1})

    def test_an_exec_leaves_two_whole_traces(self):
        self.profile(STEPS, "mark", "before", "exec", "mark", "after")
        self.assertEqual(self.tree("steps.gpuprof"), {"before": 1})
        self.assertEqual(self.tree("steps.1.gpuprof"), {"after": 1})

    def test_children_in_turn_and_at_once_in_other_folders(self):
        script = (
            'cd /; for i in 1 2 3; do "$0" mark turn; done; '
            'for i in 1 2 3 4 5 6 7; do "$0" mark once & done; wait'
        )
        result = self.profile("sh", "-c", script, STEPS, variables={"TMPDIR": "."})
        self.assertEqual(len(self.files()), 10)
        self.assertEqual(self.tree(), {"turn": 3, "once": 7})
        self.assertEqual(result.err.count("Trace: "), 8)
        self.assertIn("and 2 more", result.err)


if __name__ == "__main__":
    unittest.main()
