"""Python programs as processes: workers, `gpuprof run`, and the README's example."""

import os
import re
import signal
import sys
import unittest
from pathlib import Path

from running import ProgramTest

README = Path(__file__).parents[2] / "README.md"

POOL = """
import multiprocessing, sys, libgpuprof

def work(item):
    with libgpuprof.region("work"):
        libgpuprof.record("items", item)

if __name__ == "__main__":
    with libgpuprof.region("main"):
        with multiprocessing.get_context(sys.argv[1]).Pool(3) as pool:
            pool.map(work, range(100))
"""

STUCK = """
import ctypes, multiprocessing, libgpuprof

def work(ready):
    with libgpuprof.region("work"):
        pass
    ready.set()
    while True:
        ctypes.PyDLL(None).system(b"exec sleep 5 >&- 2>&-")

libgpuprof.init(output="t.gpuprof")
context = multiprocessing.get_context("fork")
ready = context.Event()
worker = context.Process(target=work, args=[ready])
worker.start()
ready.wait()
worker.terminate()
worker.join()
print(worker.exitcode)
"""

FORK = """
import os, libgpuprof
with libgpuprof.region("both"):
    child = os.fork()
with libgpuprof.region("work"):
    pass
if not child:
    os._exit(7)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""

INJECTED = """
import ctypes, os, libgpuprof
other = ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"])
other.prof_start(b"outer", ctypes.c_void_p(-1))
with libgpuprof.region("inner"):
    libgpuprof.record("items", 2)
other.prof_stop()
print(libgpuprof.read("outer")["calls"], libgpuprof.read("inner")["items.total"])
"""


class Processes(ProgramTest):
    def script(self, text):
        (self.folder / "program.py").write_text(text)
        return sys.executable, "program.py"

    def test_a_pool_s_workers_lose_nothing(self):
        for method in ("fork", "spawn", "forkserver"):
            with self.subTest(method):
                output = {"GPUPROF_OUTPUT": f"{method}-.gpuprof"}
                self.call(*self.script(POOL), method, variables=output)
                self.assertEqual(self.tree(f"{method}-*"), {"main": 1, "work": 100})

    def test_the_same_under_the_command(self):
        self.call(sys.executable, "-m", "libgpuprof", "run", *self.script(POOL), "fork")
        self.assertEqual(self.tree(), {"main": 1, "work": 100})

    def test_a_worker_that_is_stuck_in_a_call_still_dies_of_sigterm(self):
        self.assertEqual(int(self.call(*self.script(STUCK)).out), -signal.SIGTERM)
        self.assertEqual(self.tree(), {"work": 1})

    def test_a_fork_inside_a_region(self):
        done = self.call(*self.script(FORK), variables={"GPUPROF_OUTPUT": "t.gpuprof"})
        self.assertEqual((done.out, done.err), ("7\n", ""))
        self.assertEqual(self.tree(), {"both": 1, "work": 2})

    def test_it_shares_the_run_of_another_copy(self):
        self.assertEqual(self.profile(*self.script(INJECTED)).out, "1 2\n")
        self.assertEqual(self.tree(), {"outer": 1, "outer/inner": 1})

    def test_the_command_passes_on_the_program_s_signals_and_status(self):
        shell = ("sh", "-c", "grep SigIgn /proc/self/status; exit 3")
        through = self.call(sys.executable, "-m", "libgpuprof", "run", "-q", *shell, code=3)
        self.assertEqual(through.out, self.call(*shell, code=3).out)

    def test_the_readme(self):
        (code,) = re.findall(r"(?s)```python\n(.*?)```", README.read_text())
        self.assertEqual(len(code.splitlines()), 5)
        if not os.environ.get("FAKES"):
            self.skipTest("a host-only build has no fake GPU")
        # PyTorch's stand-in launches one kernel for each product.
        (self.folder / "torch.py").write_text(
            "import fake_gpu\n"
            "class rand:\n"
            "    def __init__(self, *shape, device): pass\n"
            "    def __matmul__(self, other): fake_gpu.kernel(1234)\n"
        )
        self.assertEqual(self.call(*self.script(code)).out, "1234\n")


if __name__ == "__main__":
    unittest.main()
