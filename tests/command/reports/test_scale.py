"""Memory stays flat from 1 to 10 million operations. Also prints the time that each takes, which
depends too much on the machine to be asserted. The traces come from the fakes."""

import os
import re
import resource
import subprocess
import time
import unittest
from pathlib import Path

from workloads import CommandTest

OPERATIONS_A_STEP = 100
MOST_GROWTH_KIB = 4096


def cost(arguments):
    """Seconds of processor time, and the most KiB held. The latter is polled, since the figure
    that wait4() gives is never below the size of this Python process."""
    process = subprocess.Popen([os.environ["GPUPROF"], *arguments], stdout=subprocess.DEVNULL)
    before, peak_kib = resource.getrusage(resource.RUSAGE_CHILDREN), 0
    while process.poll() is None:
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak_kib = int(peak[1]) if peak else peak_kib
        time.sleep(0.001)
    assert process.returncode == 0
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak_kib


class Scale(CommandTest):
    def test_a_long_trace_takes_no_more_memory_and_keeps_its_largest_gap(self):
        steps = 100000
        short, long = self.long_run(steps // 10), self.long_run(steps)
        reports = [["report", *options] for options in ([], ["--json"], ["--by-shape"], ["--html=-"])]
        for command in reports + [["diff"]]:
            files = 2 if command == ["diff"] else 1
            _, short_kib = cost(command + [short] * files)
            seconds, long_kib = cost(command + [long] * files)
            print(f"{' '.join(command)}: {seconds * 1e9 / (files * steps * OPERATIONS_A_STEP):.0f} "
                  f"ns an operation; {short_kib} KiB, then {long_kib} KiB")
            self.assertLess(long_kib, short_kib + MOST_GROWTH_KIB)
        report = self.report("--gaps", long)
        self.assertEqual(report["totals"]["kernels"], steps * OPERATIONS_A_STEP)
        self.assertEqual(report["idle_gaps"][0]["name"], "stall")


if __name__ == "__main__":
    unittest.main()
