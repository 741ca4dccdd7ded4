"""`gpuprof report` on one trace."""

import os
import pty
import random
import subprocess
import unittest
from collections import Counter

from workloads import MS, NCCL, US, CommandTest, Workload, hostile_workload, names, training


def gaps_of(operations):
    """(length, device, start) of every idle gap."""
    gaps, ends = [], {}
    for operation in sorted(operations, key=lambda each: each.start):
        end = ends.get(operation.device, operation.start)
        if operation.start > end:
            gaps.append((operation.start - end, operation.device, end))
        ends[operation.device] = max(end, operation.end)
    return sorted(gaps, key=lambda gap: (-gap[0], gap[1:]))


def random_workload(seed):
    dice, work = random.Random(seed), Workload()
    for _ in range(6000):
        work.wait(dice.randrange(20 * US))
        work.launch(
            dice.choice(["a", "b", "c"]),
            dice.randrange(30 * US),
            dice.randrange(200 * US),
            device=dice.randrange(2),
            grid=dice.randrange(1, 5),
        )
    return work


class Gaps(CommandTest):
    def gaps(self, work, *options):
        return self.report("--gaps", *options, self.trace(work))["idle_gaps"]

    def test_they_are_the_longest_on_any_device(self):
        for seed in range(3):
            work = random_workload(seed)
            found = [(gap["idle_ns"], gap["device"], gap["start_ns"]) for gap in self.gaps(work)]
            self.assertEqual(found, gaps_of(work.operations)[:10])

    def test_short_instances_add_up_and_the_deepest_region_is_named(self):
        work = Workload()
        with work.region("epoch"):
            work.run("a", US)
            for _ in range(60):
                work.stay("decode", 10 * US)
            work.stay("collate", 300 * US)
            work.run("a", US)
        (gap,) = self.gaps(work)
        self.assertEqual(
            (gap["name"], gap["in_region_ns"], gap["already_launched"]), ("decode", 600 * US, 0)
        )

    def test_a_region_that_fills_little_of_a_gap_is_not_named(self):
        for stays, outside, named in [
            ([1], 999, "(mostly outside regions)"),
            ([400], 600, "(mostly outside regions)"),
            ([], 600, "(no region)"),
            ([100] * 10, 0, "(several regions)"),
            ([300, 400], 300, "part 1"),
        ]:
            work = Workload()
            work.run("a", US)
            for number, length in enumerate(stays):
                work.stay(f"part {number}", length * US)
            work.wait(outside * US)
            work.run("a", US)
            (gap,) = self.gaps(work)
            self.assertEqual(gap["name"], named)
            self.assertEqual("in_region_ns" in gap, named.startswith("part"))

    def test_a_gap_that_regions_fill_is_not_said_to_be_outside_them(self):
        work = Workload()
        work.run("a", US)
        with work.region("logger", thread=1):
            work.stay("first", 100 * US)
            work.stay("second", 100 * US)
        for number in range(8):
            work.stay(f"part {number}", 100 * US)
        work.run("a", US)
        (gap,) = self.gaps(work)
        self.assertEqual(gap["name"], "(several regions)")

    def test_the_thread_that_launches_next_comes_before_a_deeper_one(self):
        work = Workload()
        with work.region("logger", thread=1), work.region("sleep", thread=1):
            work.run("a", US)
            work.stay("load", MS)
            work.run("a", US)
        self.assertEqual(names(self.gaps(work)), ["load"])

    def test_a_region_that_began_before_the_window_is_named(self):
        work = Workload()
        with work.region("main"):
            for _ in range(4):
                work.wait(MS)
                work.run("a", US)
        self.assertEqual(names(self.gaps(work, "--from", "2.5ms")), ["main"])

    def test_the_host_is_not_blamed_for_work_that_it_had_launched(self):
        work = Workload()
        work.launch("a", 10 * US)
        work.launch("b", US, delay=MS)
        (gap,) = self.gaps(work)
        self.assertEqual((gap["name"], gap["already_launched"]), ("(no region)", 1))

    def test_plain_json_has_none(self):
        self.assertNotIn("idle_gaps", self.report(self.trace(training())))


class Tables(CommandTest):
    def test_the_text_says_where_the_time_went(self):
        text = self.text(self.trace(training()))
        for pattern in [
            r"\nKernels\n.*\n.* 39\.2%  gemm\n.* 2\.0%  relu\n\n",
            rf"\nCommunication kernels\n.*\n +4 +3\.60 ms .* 58\.8%  {NCCL}\n",
            r"4 +400 us +8\.00 MB +20\.0 GB/s  Memcpy HtoD",
            r"2\.52 ms  GPU: compute kernels\n +3\.60 ms  GPU: communication",
            r"6\.52 ms +15\.0 ms +21\.5 ms +30\.3% +1\.00 us +1\.00 us  0: ",
            r"Largest idle gaps\n.*\n +5\.00 ms +6\.64 ms +0 +5\.00 ms  load\n",
        ]:
            self.assertRegex(text, pattern)

    def test_time_blocked_in_synchronisation_is_shown_for_the_run_and_the_region(self):
        text = self.text(self.long_run(20))
        self.assertIn("140 us  host: blocked in synchronisation", text)
        self.assertRegex(text, r" sync +gpu ops  region\n.* 140 us +2000  step\n")

    def test_kernels_are_grouped_by_shape(self):
        work = random_workload(3)
        expected = Counter()
        for kernel in work.operations:
            expected[kernel.name, kernel.grid] += kernel.end - kernel.start
        trace = self.trace(work)
        rows = self.report("--by-shape", trace)["kernels"]
        self.assertEqual(
            [((row["name"], row["grid_x"]), row["gpu_ns.total"]) for row in rows],
            expected.most_common(),
        )
        self.assertIn("a <<<(3,1,1), (32,2,1), 0>>>", self.text("--by-shape", trace))

    def test_endless_shapes_share_a_row_and_lose_nothing(self):
        work = Workload()
        for grid in range(1, 50011):
            work.launch("a", 10, grid=grid)
        self.assertRegex(
            self.text("--by-shape", self.trace(work)), r" 10 +100 ns .*\(other shapes\)"
        )

    def test_sort_and_top(self):
        trace = self.trace(training())
        for key, kernels, regions in [
            ("total", [NCCL, "gemm(float*)"], ["reduce", "forward"]),
            ("calls", ["relu", "gemm(float*)"], ["forward", "load"]),
            (" Host", [NCCL, "gemm(float*)"], ["load", "reduce"]),
            ("name", ["gemm(float*)", NCCL], ["forward", "load"]),
        ]:
            report = self.report("--sort", key, "--top", 2, trace)
            self.assertEqual(names(report["kernels"]), kernels)
            self.assertEqual(names(report["tree"][0]["children"]), regions)
        self.assertRegex(self.text("--top", 1, trace), r"  step\n.*  reduce\n +\.\.\. and 2 more\n")

    def test_a_filter_keeps_the_regions_around_a_match_and_the_totals(self):
        trace = self.trace(training())
        report = self.report("--filter", "RE", trace)
        self.assertEqual(names(report["kernels"]), [NCCL, "relu"])
        self.assertEqual(names(report["tree"][0]["children"]), ["reduce"])
        self.assertEqual(report["totals"], self.report(trace)["totals"])

    def test_a_window_holds_what_was_launched_in_it(self):
        work = random_workload(4)
        report = self.report("--from", "10ms", "--to", "0.03", "--by-shape", self.trace(work))
        self.assertEqual(
            sum(row["calls"] for row in report["kernels"]),
            sum(10 * MS <= kernel.launch < 30 * MS for kernel in work.operations),
        )


class Manners(CommandTest):
    def test_names_stay_text(self):
        text = self.text("--by-shape", self.trace(hostile_workload()))
        self.assertIn(r"\x1b[2J\xe2\x80\xaeevil\xff", text)
        self.assertNotRegex(text, "[\x1b\u202e]|.{200}")

    def test_an_empty_trace_has_a_report(self):
        self.assertIn("No regions", self.text("--sort", "max", self.trace(Workload())))

    def test_output_goes_to_a_file_but_never_over_a_trace(self):
        trace, out = self.trace(training()), self.folder / "report.txt"
        self.assertEqual(self.text("-o", out, trace), "")
        self.assertIn("is a trace", self.command("report", "--html", trace, trace, code=2).stderr)
        self.assertEqual(out.read_text(), self.text(trace))
        with open(trace, "rb") as whole:
            out.write_bytes(whole.read(10))  # cut short inside its header
        self.assertIn("is a trace", self.command("report", "-o", out, trace, code=2).stderr)

    def test_errors_name_the_cause(self):
        for arguments, cause in [
            ([], "no trace file"),
            (["--sort", "size", "x"], "total, mean"),
            (["--top", "0", "x"], "--top"),
            (["absent"], "absent"),
            (["--html", "p", "--json", "x"], "--html"),
        ]:
            self.assertIn(cause, self.command("report", *arguments, code=2).stderr)

    def test_headings_are_bold_on_a_terminal_unless_no_color_is_set(self):
        trace = self.trace(training())
        for no_color, heading in [("", b"\n\033[1mRegions\033[0m\r"), ("1", b"\nRegions\r")]:
            screen, terminal = pty.openpty()
            subprocess.run(
                [os.environ["GPUPROF"], "report", "--top", "1", trace],
                stdout=terminal,
                env=os.environ | {"TERM": "xterm", "NO_COLOR": no_color},
                check=True,
            )
            shown = b""
            while b"Records lost" not in shown:
                shown += os.read(screen, 4096)
            self.assertIn(heading, shown)
            os.close(screen)
            os.close(terminal)


class ManyPaths(CommandTest):
    def test_pooled_kernels_give_what_kernels_by_region_do(self):
        work = Workload()
        for layer in range(60):
            with work.region(f"layer {layer}x"):
                for kernel in range(40):
                    work.run(f"kernel{kernel}", 10 * US + layer)
                work.run("gemm", (20 if layer == 57 else 5) * MS)
        trace = self.trace(work)
        pooled, placed = self.report(trace), self.report("--by-region", trace)
        for kernel in placed["kernels"]:
            self.assertEqual(len(kernel.pop("regions")), 60)
        self.assertEqual(pooled, placed)
        (finding,) = [each for each in pooled["findings"] if each["rule"] == "dominant-kernel"]
        self.assertEqual((finding["kernel"], finding["region"]), ("gemm", "layer 57x"))
        self.assertEqual(self.report("--top", "3", trace)["kernels"], pooled["kernels"][:3])


if __name__ == "__main__":
    unittest.main()
