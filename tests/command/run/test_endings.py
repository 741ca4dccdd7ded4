"""However a process ends, its records are kept, and it ends as it would have without us."""

import os
import shutil
import signal
import sys
import time
import unittest
from pathlib import Path

from running import GPUPROF, ProgramTest

ENDINGS = os.environ["ENDINGS"]
LIBRARY = os.environ["LIBRARY"]
SANITIZED = bool(os.environ["SANITIZE"])
TERM, INT, KILL = int(signal.SIGTERM), int(signal.SIGINT), int(signal.SIGKILL)
TRACE = {"GPUPROF_OUTPUT": "t.gpuprof"}


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except OSError:
        return "Z"


class EndingTest(ProgramTest):
    def take_tree(self):
        tree = self.tree()
        for trace in self.folder.glob("*.gpuprof"):
            trace.unlink()
        return tree

    def check(self, *arguments, code, tasks=20, **options):
        with self.subTest(arguments):
            result = self.profile(ENDINGS, *arguments, code=code, **options)
            self.assertRegex(result.err, r"(?m)  task$")
            self.assertEqual(self.take_tree(), {"task": tasks})

    def start_ready(self, *arguments, **options):
        process = self.start(GPUPROF, "run", "-q", *arguments, **options)
        self.assertEqual(process.stdout.readline(), "ready\n")
        return process


class UnderTheCommand(EndingTest):
    def test_calls_that_skip_the_exit_handlers(self):
        for way in ("_exit", "_Exit", "quick_exit", "execlp", "execle"):
            self.check(way, code=7)

    def test_the_run_goes_on_after_a_failed_exec(self):
        self.check("failed_exec", code=0, tasks=40)
        self.assertIn("was cut short", self.profile(ENDINGS, "failed_exec", KILL, code=-KILL).err)

    @unittest.skipIf(SANITIZED, "the sanitizers' own locks do not survive a fork")
    def test_children_of_spawn_vfork_and_daemon(self):
        self.check("children", TERM, code=-TERM, tasks=40)
        self.check("daemon", code=0)

    def test_unhandled_signals(self):
        for name in ("TERM", "INT", "HUP", "QUIT", "PIPE", "USR1", "ALRM", "XCPU"):
            number = int(signal.Signals[f"SIG{name}"])
            self.check(
                "raise", number, code=-number, preexec_fn=lambda: signal.signal(INT, signal.SIG_DFL)
            )

    def test_the_programs_own_handlers(self):
        for way in ("looks", "handler_raises", "handled_before"):
            self.check(way, TERM, code=-TERM)
        self.check("handler_exits", TERM, code=TERM)
        self.assertEqual(self.profile(ENDINGS, "handles", TERM).out, "survived 1\n")

    def test_an_ignored_signal_stays_ignored(self):
        self.assertEqual(
            self.profile(
                ENDINGS, "raise", TERM, preexec_fn=lambda: signal.signal(TERM, signal.SIG_IGN)
            ).out,
            "survived 0\n",
        )

    @unittest.skipIf(SANITIZED, "the sanitizers have their own allocator")
    def test_a_signal_that_stops_the_program_inside_malloc(self):
        for _ in range(4):
            process = self.start_ready(ENDINGS, "allocates", variables={"MALLOC_ARENA_MAX": 1})
            process.terminate()
            self.finish(process, -TERM)
            self.assertEqual(self.take_tree(), {"task": 20})

    @unittest.skipIf(SANITIZED, "a sanitizer's library must come first")
    def test_the_users_preload_comes_first(self):
        result = self.profile("printenv", "LD_PRELOAD", variables={"LD_PRELOAD": "libm.so.6"})
        self.assertRegex(result.out, r"^libm.so.6:/.*libgpuprof_preload.so\n$")

    def test_an_installation_with_a_space_in_its_path(self):
        folder = self.folder / "my tools"
        folder.mkdir()
        for file in (GPUPROF, LIBRARY, Path(LIBRARY).with_name("libgpuprof_preload.so")):
            shutil.copy(file, folder)
        self.call(folder / "gpuprof", "run", ENDINGS, "_exit", code=7)
        self.assertEqual(self.tree(), {"task": 20})


class TheCommandItself(EndingTest):
    def count_after(self, send):
        # Real-time signals queue, so none can merge with its duplicate.
        process = self.start_ready(ENDINGS, "counts", int(signal.SIGRTMIN), start_new_session=True)
        send(process.pid, signal.SIGRTMIN)
        counts = []

        def has_come():
            print(file=process.stdin, flush=True)
            counts.append(int(process.stdout.readline()))
            return counts[-1]

        wait_until(has_come)
        time.sleep(0.2)
        has_come()
        self.finish(process)
        return counts[-1]

    def test_a_signal_comes_once_whether_to_the_group_or_to_the_command(self):
        self.assertEqual([self.count_after(os.killpg), self.count_after(os.kill)], [1, 1])

    def test_the_program_inherits_an_ignored_sigchld(self):
        look = "import signal; print(signal.getsignal(signal.SIGCHLD) == signal.SIG_IGN)"
        result = self.profile(
            *("-q", sys.executable, "-c", look),
            preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
        )
        self.assertEqual(result.out, "True\n")

    def test_the_program_stops_goes_on_and_is_killed_with_the_command(self):
        process = self.start(
            *(GPUPROF, "run", "sh", "-c", "echo $$; exec sleep 100"),
            variables={"TMPDIR": self.folder},
            preexec_fn=os.setpgrp,
        )
        both = (process.pid, int(process.stdout.readline()))
        os.killpg(process.pid, signal.SIGTSTP)
        wait_until(lambda: all(state_of(pid) == "T" for pid in both))
        os.killpg(process.pid, signal.SIGCONT)
        wait_until(lambda: all(state_of(pid) == "S" for pid in both))
        process.kill()
        self.finish(process, -KILL)
        wait_until(lambda: state_of(both[1]) == "Z" and not self.files())


PYTHON = f"""
import ctypes, multiprocessing, os, signal, subprocess, time
library = ctypes.CDLL({LIBRARY!r})
def task(_=None):
    library.prof_start(b"task", ctypes.c_void_p(-1))
    library.prof_stop()
def stay(done):
    task()
    done.release()
    time.sleep(100)
task()
"""


@unittest.skipIf(SANITIZED, "Python cannot load a sanitized library")
class Python(EndingTest):
    def run_python(self, script, code=0):
        return self.profile(
            sys.executable,
            "-c",
            PYTHON + script,
            code=code,
            preexec_fn=lambda: signal.signal(INT, signal.SIG_DFL),
        )

    def test_control_c_raises_and_then_ends_the_process(self):
        result = self.run_python("os.kill(os.getpid(), signal.SIGINT); time.sleep(100)", -INT)
        self.assertIn("KeyboardInterrupt", result.err)
        self.assertEqual(self.tree(), {"task": 1})

    @unittest.skipIf(os.getuid(), "only root can change its user")
    def test_a_worker_of_another_user_says_what_became_of_its_trace(self):
        script = "if not os.fork():\n os.setuid(65534); task(); os._exit(0)\nos.wait()"
        self.folder.chmod(0o755)
        self.assertRegex(self.run_python(script).err, "another user.*Permission denied")
        self.take_tree()
        self.folder.chmod(0o777)
        self.assertRegex(self.run_python(script).err, r"another user.*its trace is .*\.1\.gpuprof")
        self.assertEqual(self.tree(), {"task": 2})

    def test_forked_workers_that_finish_or_are_terminated(self):
        self.run_python("""
forking = multiprocessing.get_context("fork")
with forking.Pool(3) as pool:
    pool.map(task, range(30))
done = forking.Semaphore(0)
worker = forking.Process(target=stay, args=(done,))
worker.start()
done.acquire()
worker.terminate()
worker.join()
assert worker.exitcode == -signal.SIGTERM
subprocess.run(["true"], check=True)
task()
os.execvp("true", ["true"])
""")
        self.assertEqual(self.tree(), {"task": 33})


class WithoutTheCommand(EndingTest):
    @unittest.skipIf(SANITIZED, "the sanitizers need larger stacks, and have threads of their own")
    def test_small_stacks_errno_and_the_last_thread(self):
        variables = TRACE | {"GPUPROF_FLIGHT_OUTPUT": "f"}
        if "FAKES" in os.environ:
            variables["LD_LIBRARY_PATH"] = os.environ["FAKES"]
        for way, code, tasks, out in (
            ("small_stack", 0, 20, ""),
            ("fiber", 0, 20, ""),
            ("small_stack_exit", 7, 20, ""),
            ("pthread_exit", 0, 40, "the last thread\n"),
        ):
            with self.subTest(way):
                self.assertEqual(self.call(ENDINGS, way, code=code, variables=variables).out, out)
                self.assertEqual(self.take_tree(), {"task": tasks})

    def test_a_fatal_trigger_saves_and_keeps_its_effect(self):
        cases = [("raise", TERM, "TERM", -TERM), ("handles", TERM, "TERM", 0)]
        if not SANITIZED:
            cases += [("fault", 8, "SEGV", -11), ("raise", 6, "ABRT", -6)]
        for way, detail, name, code in cases:
            with self.subTest(way=way, signal=name):
                variables = {"GPUPROF_FLIGHT_WHEN": name, "GPUPROF_FLIGHT_OUTPUT": "f.gpuprof"}
                result = self.call(ENDINGS, way, detail, code=code, variables=variables)
                self.assertEqual(result.out, "" if code else "survived 1\n")
                self.assertIn(f"on SIG{name}", str(self.whole_report()["sources"]))
                self.assertEqual(self.take_tree(), {"task": 20})


if __name__ == "__main__":
    unittest.main()
