"""Memory stays flat from 1 to 10 million operations. Also prints the time that each takes, which
depends too much on the machine to be asserted. The traces come from the fakes."""

import os
import subprocess
import unittest

from workloads import CommandTest

OPERATIONS_A_STEP = 100
MOST_GROWTH_KIB = 4096


def cost(arguments):
    """Seconds of processor time, and the most KiB held."""
    process = subprocess.Popen([os.environ["GPUPROF"], *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss


class Scale(CommandTest):
    def test_a_long_trace_takes_no_more_memory_and_keeps_its_largest_gap(self):
        steps = 100000
        short, long = self.long_run(steps // 10), self.long_run(steps)
        for command in ["report"], ["report", "--json"], ["report", "--by-shape"], ["report", "--html", "-"], ["diff"]:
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
