"""Memory stays flat from 1 to 10 million operations. The traces come from the fakes."""

import os
import re
import subprocess
import time
import unittest
from pathlib import Path

from workloads import CommandTest

OPERATIONS_A_STEP = 100
MOST_GROWTH_KIB = 4096


def most_kib(arguments):
    """Polled, since what wait4() gives is never below the size of this Python process."""
    process = subprocess.Popen([os.environ["GPUPROF"], *arguments], stdout=subprocess.DEVNULL)
    peak_kib = 0
    while process.poll() is None:
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak_kib = int(peak[1]) if peak else peak_kib
        time.sleep(0.001)
    assert process.returncode == 0
    return peak_kib


class Scale(CommandTest):
    def test_a_long_trace_takes_no_more_memory_and_keeps_its_largest_gap(self):
        steps = 100000
        short, long = self.long_run(steps // 10), self.long_run(steps)
        reports = [
            ["report", *options] for options in ([], ["--json"], ["--by-shape"], ["--html=-"])
        ]
        for command in reports + [["diff"]]:
            files = 2 if command == ["diff"] else 1
            self.assertLess(
                most_kib(command + [long] * files),
                most_kib(command + [short] * files) + MOST_GROWTH_KIB,
                command,
            )
        report = self.report("--gaps", long)
        self.assertEqual(report["totals"]["kernels"], steps * OPERATIONS_A_STEP)
        self.assertEqual(report["idle_gaps"][0]["name"], "stall")


if __name__ == "__main__":
    unittest.main()
