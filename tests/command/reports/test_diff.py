"""`gpuprof diff`."""

import contextlib
import json
import math
import random
import re
import statistics
import unittest

from workloads import HOSTILE_NAMES, MS, US, CommandTest, Workload, hostile_workload

PASSED, FAILED, UNDECIDED = 0, 1, 2


def steps(times, kernel="gemm", region="step", launches=1):
    work = Workload()
    for ns in times:
        with work.region(region):
            for _ in range(launches):
                work.run(kernel, ns)
    return work


def bare(kernels):
    work = Workload()
    for name, ns in kernels:
        work.run(name, ns)
    return work


def fill_names():
    """More regions than a table of 1M has room for."""
    work = Workload()
    for number in range(1000):
        work.stay(f"op{number}x", US)
    return work


def noisy(mean, count, seed, deviation=0.02):
    dice = random.Random(seed)
    return [round(dice.gauss(mean, mean * deviation)) for _ in range(count)]


def critical_t(freedom):
    """Integrates Student's density until it holds 99%."""
    scale = math.gamma((freedom + 1) / 2) / math.gamma(freedom / 2) / math.sqrt(freedom * math.pi)
    t, area, step = 0, 0, 0.0005
    while area < 0.495:
        area += step * scale * (1 + (t + step / 2) ** 2 / freedom) ** (-(freedom + 1) / 2)
        t += step
    return t


def noise_percent(a, b):
    """The statistic, as docs/command.md gives it."""
    variances, freedoms = [], []
    for times in a, b:
        size = 1
        while len(times) > 32 * size:
            size *= 2
        means = [
            statistics.fmean(times[at : at + size]) for at in range(0, len(times) - size + 1, size)
        ]
        variances.append(statistics.variance(means) * size / len(times))
        freedoms.append(len(means) - 1)
    freedom = sum(variances) ** 2 / sum(v * v / f for v, f in zip(variances, freedoms))
    return 100 * critical_t(min(int(freedom), 30)) * math.sqrt(sum(variances)) / statistics.fmean(a)


class Diff(CommandTest):
    def rows(self, a, b, *options):
        result = self.command("diff", "--json", *options, self.trace(a), self.trace(b))
        return {(row["name"], row["measure"]): row for row in json.loads(result.stdout)["rows"]}

    def gate(self, a, b, code, reason, *options):
        traces = [self.trace(side) if isinstance(side, Workload) else side for side in (a, b)]
        result = self.command("diff", "--fail-above", "5%", *options, *traces, code=code)
        self.assertIn(reason, result.stderr)
        return result.stdout

    def test_change_and_noise_are_those_of_the_documented_statistic(self):
        for count_a, count_b in [(2, 3), (5, 32), (33, 64), (1000, 777)]:
            a, b = noisy(MS, count_a, 1), noisy(1.1 * MS, count_b, 2, 0.05)
            rows = self.rows(steps(a), steps(b))
            for row in rows["gemm", "gpu_ns"], rows["step", "gpu_ns"]:
                self.assertAlmostEqual(
                    row["change_percent"], 100 * (statistics.fmean(b) / statistics.fmean(a) - 1)
                )
                self.assertAlmostEqual(row["noise_percent"] / noise_percent(a, b), 1, delta=0.001)

    def test_like_runs_seldom_differ_even_if_neighbouring_times_are_alike(self):
        def run(seed):
            dice, kernels = random.Random(seed), []
            for kernel in range(100):
                level = 0
                for _ in range(500):
                    level = 0.7 * level + dice.gauss(0, US)
                    kernels.append((f"k{kernel}", round(50 * US + level)))
            return bare(kernels)

        verdicts = [row["verdict"] for row in self.rows(run(1), run(2)).values()]
        # Taking the calls as independent would find about 28 changes.
        self.assertGreaterEqual(verdicts.count("within noise"), 95)

    def test_the_gate_needs_both_the_limit_and_the_noise_to_be_passed(self):
        before = self.trace(steps(noisy(MS, 200, 1)))
        text = self.gate(before, steps(noisy(1.1 * MS, 200, 2)), FAILED, "kernel gemm")
        self.assertRegex(text, r"200 +200 .* \+\d+\.\d% +0\.\d%  slower +gpu +gemm\n")
        self.assertIn(
            "slower", self.gate(before, steps(noisy(1.03 * MS, 200, 3)), PASSED, "passed")
        )
        self.assertIn("faster", self.gate(before, steps(noisy(0.5 * MS, 200, 4)), PASSED, "passed"))
        self.gate(before, steps([MS // 2, 2 * MS, MS]), UNDECIDED, "noise could hide")
        self.gate(before, before, PASSED, "passed")

    def test_a_mix_of_shapes_hides_no_regression_and_feigns_none(self):
        def run(factor, seed, grids):
            work = Workload()
            for grid, ns in zip(grids, noisy(factor * 10 * US, len(grids), seed)):
                work.run("gemm", grid * ns, grid=grid)
            return work

        mix = [1, 10, 100] * 10
        self.gate(run(1, 1, mix), run(1.2, 2, mix), FAILED, "kernel gemm")
        row = self.rows(run(1, 1, mix), run(1, 2, mix + [100] * 3))["gemm", "gpu_ns"]
        self.assertGreater(row["change_percent"], 10)
        self.assertEqual(row["verdict"], "within noise")

    def test_a_longer_run_is_no_regression_but_more_launches_in_a_step_are(self):
        self.assertIn(
            "calls differ", self.gate(steps([MS] * 9), steps([MS] * 20), PASSED, "passed")
        )
        self.gate(steps([MS] * 9), steps([MS] * 9, launches=2), FAILED, "region step")

    def test_a_slower_kernel_under_another_name_fails_its_region(self):
        text = self.gate(
            steps([MS] * 9), steps([2 * MS] * 9, "gemm2"), FAILED, "region step", "--top", 1
        )
        self.assertRegex(text, r"only in B +gpu +gemm2\n.*only in A +gpu +gemm\n")

    def test_a_slower_host_in_no_region_does_not_pass(self):
        def loop(load_ns):
            work = Workload()
            for _ in range(9):
                work.wait(load_ns)
                work.run("a", MS)
            return work

        self.gate(loop(MS), loop(2 * MS), UNDECIDED, "the host may be slower")
        self.gate(loop(MS), loop(2 * MS), PASSED, "passed", "--filter", "a")
        self.gate(loop(2 * MS), loop(MS), PASSED, "passed")

    def test_more_work_in_no_region_does_not_pass(self):
        before = [("a", MS)] * 9
        self.gate(bare(before), bare(before * 2), UNDECIDED, "outside the compared")
        self.gate(bare(before), bare(before + [("b", MS)]), UNDECIDED, "outside the compared")

    def test_work_in_a_region_that_had_none_fails(self):
        before, after = steps([MS] * 9), steps([MS] * 9)
        for _ in range(9):
            before.stay("idle", 11 * US)
            with after.region("idle"):
                after.run("new", 10 * US)
        self.gate(before, after, FAILED, "region idle, gpu")

    def test_work_in_a_new_region_does_not_pass_unless_a_compared_one_holds_it(self):
        after = steps([MS] * 9)
        with after.region("new"):
            after.run("extra", 5 * MS)
        self.gate(steps([MS] * 9), after, UNDECIDED, "region new")
        after = Workload()
        for _ in range(9):
            with after.region("step"), after.region("new"):
                after.run("gemm", MS)
        self.gate(steps([MS] * 9), after, PASSED, "passed")

    def test_more_launches_in_a_region_that_the_window_leaves_out_do_not_pass(self):
        self.gate(
            steps([MS], launches=9),
            steps([MS], launches=18),
            UNDECIDED,
            "outside the compared",
            "--from",
            "1us",
        )

    def test_one_call_proves_nothing(self):
        self.assertIn(
            "noise unknown", self.gate(steps([MS]), steps([2 * MS]), UNDECIDED, "one call")
        )
        self.gate(steps([MS]), steps([MS + US]), PASSED, "passed")

    def test_what_b_did_not_measure_does_not_pass(self):
        work = steps([MS] * 9)
        self.gate(work, self.trace(work, GPUPROF_KERNELS="off"), UNDECIDED, "no GPU work")
        self.gate(work, steps([MS] * 9, region="renamed"), UNDECIDED, "not in B")
        self.gate(work, work, UNDECIDED, "no row in common", "--filter", "misspelt")
        self.gate(Workload(), Workload(), UNDECIDED, "no row in common")

    def test_a_cut_trace_does_not_pass(self):
        whole, cut = self.long_run(1500), self.folder / "cut.gpuprof"
        cut.write_bytes(whole.read_bytes()[: whole.stat().st_size * 3 // 4])
        self.assertIn(
            "(incomplete)", self.gate(whole, cut, UNDECIDED, "cut short", "--filter", "kernel")
        )
        self.gate(whole, cut, UNDECIDED, 'incomplete: the source "trace" was in trouble')

    def test_only_a_fold_that_reaches_the_rows_leaves_the_gate_undecided(self):
        def run(regions, kernels, outer=1):
            work = Workload()
            for host in range(outer):
                with work.region(f"host{host}x"):
                    for region in range(regions):
                        with work.region(f"op{region}x"):
                            for kernel in range(kernels):
                                work.run(f"kernel{kernel}", US)
            trace = self.trace(work, GPUPROF_TABLE_BYTES="1M")
            health = self.report(trace)["health"]
            self.assertTrue(health["folded"] and not health["lost"], health)
            return trace

        detail = run(50, 50)
        self.assertNotIn("incomplete", self.gate(detail, detail, PASSED, "passed"))
        for trace in run(1000, 1), run(1, 1000), run(50, 1, outer=10):
            text = self.gate(trace, trace, UNDECIDED, "raise table_bytes", "--filter", "kernel")
            self.assertIn("(incomplete)", text)

    def test_regions_that_were_folded_into_a_triggers_pattern_do_not_pass(self):
        trace = self.trace(fill_names(), GPUPROF_TABLE_BYTES="1M", GPUPROF_FLIGHT_WHEN="op*>1s")
        self.assertNotIn("(other)", [row["name"] for row in self.report(trace)["regions"]])
        self.gate(trace, trace, UNDECIDED, "may stand for others")

    def test_folded_regions_inside_one_that_a_window_cuts_do_not_pass(self):
        def run(ns, **variables):
            work = Workload()
            long = "op" + "x" * 50000  # such a name finds no room while paths still do
            for number in range(10):
                work.stay(f"{long}{number}", US)
            with work.region(f"{long} outer"):
                work.wait(10 * MS)
                for _ in range(10):
                    work.stay(f"{long} inner", ns)
            for _ in range(10):
                work.stay("step", MS)
            return self.trace(work, GPUPROF_TABLE_BYTES="1M", **variables)

        self.gate(run(MS), run(2 * MS), UNDECIDED, "found no room", "--from", "5ms")
        a, b = (run(ns, GPUPROF_FLIGHT_WHEN="op*>1s") for ns in (MS, 2 * MS))
        self.gate(a, b, UNDECIDED, "may stand for others", "--from", "5ms")

    def test_a_region_that_was_folded_before_its_segment_began_does_not_pass(self):
        work = fill_names()
        with work.region("late"):
            for ns in noisy(MS, 60000, 1, deviation=0.1):
                work.run("gemm", ns)
        last = self.trace(work, GPUPROF_TABLE_BYTES="1M", GPUPROF_OUTPUT_BYTES="1M")
        self.assertEqual(self.report(last)["health"]["folded"], 0)
        self.gate(last, last, UNDECIDED, "found no room")

    def test_real_changes_lead_and_top_bounds_the_text_but_not_the_gate(self):
        def run(side, ns):
            kernels = [(f"noisy{i}", t * ns) for i in range(30) for t in (1, 90, 1, 400)]
            kernels += [(f"steady{i}", ns + i) for i in range(6)] * 4
            kernels += [(f"{side}{i}", US) for i in range(40)]
            with (work := Workload()).region("step"):
                for name, time in kernels:
                    work.run(name, time)
            return self.trace(work)

        def kernel_lines(text):
            lines = text.split("\nKernels\n")[1].splitlines()[1:]
            return [re.sub(r"\d+$", "", line.split()[-1]) for line in lines[:-1]], lines[-1]

        a, b = run("old", 10 * US), run("new", 12 * US)
        shown, rest = kernel_lines(self.command("diff", a, b).stdout)
        self.assertEqual(shown, ["steady"] * 6 + ["new"] * 40 + ["old"] * 40 + ["noisy"] * 19)
        self.assertEqual(rest, "  ... and 11 more: 11 within noise")
        shown, rest = kernel_lines(self.gate(a, b, UNDECIDED, "noise could hide", "--top", 2))
        self.assertEqual(shown, ["steady"] * 2 + ["new"] * 2 + ["old"] * 2)
        self.assertEqual(
            rest,
            "  ... and 110 more: 4 slower, 38 only in B, 38 only in A, 30 within noise; "
            "30 of them undecided",
        )
        text = self.gate(a, b, FAILED, "kernel steady", "--top", 2, "--ignore-below", 0)
        self.assertIn("; 4 of them failed; 30 of them undecided", text)

    def test_a_window_leaves_warm_up_out(self):
        a, b = steps([MS] * 45), steps([2 * MS] * 15 + [MS] * 15)
        self.gate(a, b, FAILED, "gemm")
        self.gate(a, b, PASSED, "passed", "--from", "30ms")

    def test_names_stay_text(self):
        work = hostile_workload()
        self.assertNotRegex(self.gate(work, work, PASSED, "passed"), "[\x1b\u202e]")
        self.assertIn(("__proto__", "host_ns"), self.rows(work, work))

    def test_markdown_has_the_verdict_and_keeps_names_in_code_spans(self):
        def run(ns):
            work = Workload()
            for name in [*HOSTILE_NAMES, "a|b `c` \\| @someone **bold** [x](y)"] * 3:
                with work.region(name):
                    work.run(name, ns)
            return work

        text = self.gate(run(MS), run(2 * MS), FAILED, "failed", "--markdown")
        self.assertIn("**failed: ", text)
        self.assertIn("@someone", text)
        self.assertNotRegex(text, "[\x1b\u202e]")
        self.assertNotRegex(re.sub("` [^`\n]* `", "", text), "[`<@]|bold|proto")
        rows = [line for line in text.splitlines() if line.startswith("|")]
        self.assertEqual({row.count("|") for row in rows}, {10})

    def test_the_json_has_the_verdict(self):
        before = self.trace(steps([MS] * 9))
        for times, code, verdict in [
            ([MS] * 9, PASSED, "passed"),
            ([2 * MS] * 9, FAILED, "failed"),
            ([2 * MS], UNDECIDED, "undecided"),
        ]:
            result = json.loads(self.gate(before, steps(times), code, verdict, "--json"))
            self.assertEqual(result["verdict"], verdict)
            self.assertEqual({row["gate"] for row in result["rows"]}, {verdict})
            reasons = {reason["verdict"] for reason in result["gate"]["reasons"]}
            self.assertEqual(reasons, {verdict} - {"passed"})

    def test_a_change_too_small_to_matter_passes(self):
        def run(mark):
            work = Workload()
            for _ in range(9):
                with work.region("step"):
                    work.stay("mark", mark)
                    work.run("gemm", 8 * MS)
            return self.trace(work)

        before, after = run(25), run(40)
        self.gate(before, after, PASSED, "adds only 135 ns")
        self.gate(before, after, FAILED, "region mark", "--ignore-below", "0")

    def test_a_percentile_is_judged_too(self):
        before = self.trace(steps([MS] * 400))
        after = self.trace(steps(([MS] * 19 + [1500 * US]) * 20))
        self.gate(before, after, PASSED, "passed")
        text = self.gate(before, after, FAILED, "p99 +50.0%", "--percentile", "p99")
        self.assertRegex(text, r"1.00 ms +1.50 ms .* slower +gpu +gemm \(p99\)")

    def test_variation_between_runs_is_noise(self):
        def side(*levels):
            return [self.trace(steps([level * US] * 5)) for level in levels]

        def gate(a, b, code):
            return self.command("diff", *a, "--fail-above", 5, "--vs", *b, code=code).stdout

        before = side(900, 1000, 1100)
        after = side(1000, 1100, 1200)
        self.assertRegex(gate(before, after, UNDECIDED), r"\+10.0% +37.6%  within noise +gpu +gemm")
        gate(before[1:2], after[1:2], FAILED)
        gate(before, side(1900, 2000, 2100), FAILED)
        gate(side(1000, 1001), side(1002), PASSED)

    def test_each_rank_is_compared_with_itself(self):
        def job(name, times):
            folder = self.folder / name
            folder.mkdir()
            for rank, ns in enumerate(times):
                self.trace(steps([ns] * 5), rank=rank).rename(folder / f"{rank}.gpuprof")
            return folder

        before = job("before", [MS, 9 * MS, MS])
        self.gate(before, job("same", [MS, 9 * MS, MS]), PASSED, "passed")
        text = self.gate(before, job("slow", [MS, 9 * MS, 1100 * US]), FAILED, "rank 2: kernel")
        self.assertEqual(re.findall(r"gemm \(rank (\d)\)", text), ["2"])
        self.gate(before, job("fewer", [MS, 9 * MS]), UNDECIDED, "rank 2: B has no run")
        self.gate(before / "0.gpuprof", before / "2.gpuprof", PASSED, "passed")

    def test_the_work_of_helper_threads_is_judged_with_their_region(self):
        def run(ns, in_region):
            work = Workload()
            for _ in range(5):
                with work.region("step"):
                    work.launch("forward", MS)
                    with work.region("node", thread=1) if in_region else contextlib.nullcontext():
                        work.launch("backward", ns, thread=1)
                    work.wait(9 * MS)
            return work

        for in_region in False, True:
            a, b = run(2 * MS, in_region), run(4 * MS, in_region)
            self.gate(a, b, FAILED, "step, all gpu time: mean +66.7%", "--filter", "step")

    def test_mistakes_in_the_arguments_are_named(self):
        for arguments, message in [
            (["a"], "two trace files"),
            (["a", "b", "c"], "--vs between"),
            (["a", "b", "--vs"], "one after it"),
            (["a", "--vs", "b", "--vs", "c"], "twice"),
            (["--json", "--markdown", "a", "b"], "cannot go with"),
            (["--percentile", "100", "a", "b"], "from 1 to 99.9"),
            ([self.folder, "b"], "no file that ends in .gpuprof"),
            (["--", "--json", "--top"], "--json"),
        ]:
            self.assertIn(message, self.command("diff", *arguments, code=2).stderr)


if __name__ == "__main__":
    unittest.main()
