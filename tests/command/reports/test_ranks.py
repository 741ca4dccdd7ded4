"""`gpuprof report` on the traces of several processes."""

import statistics
import unittest

from workloads import MS, NCCL, US, CommandTest, Workload, names

STEPS = 5
# Each rank waits for the slowest, so that all take equally long.
COMPUTE_NS = [(400 + extra) * US for extra in (0, 10, 20, 30, 40, 300, 60, 70)]


def on_gpu(compute_ns):
    work = Workload()
    for _ in range(STEPS):
        with work.region("step"):
            with work.region("solve"), work.region("solve"):
                work.run("gemm", compute_ns)
            with work.region("norm"):
                work.run("sum", 50 * US)
            with work.region("exchange"):
                work.run(NCCL, MS - compute_ns)
    return work


def on_host(compute_ns):
    work = Workload()
    for _ in range(STEPS):
        with work.region("step"):
            with work.region("solve"), work.region("solve"):
                work.wait(compute_ns)
            work.stay("norm", 50 * US)
            with work.region("exchange"), work.region("MPI_Allreduce"):
                work.stay("MPI_Wait", MS - compute_ns)
    return work


def spread(row):
    return [row[f"work_ns.{part}"] for part in ("min", "median", "max")]


def expected_spread(extra_ns):
    times = [STEPS * (ns + extra_ns) for ns in COMPUTE_NS]
    return [min(times), statistics.median(times), max(times)]


class Ranks(CommandTest):
    def check(self, program, measure):
        traces = [self.trace(program(ns), rank) for rank, ns in enumerate(COMPUTE_NS)]
        report = self.report(*traces)
        balance = report["balance"]
        self.assertEqual((balance["slowest"], balance["measure"]), ("rank 5", measure))
        self.assertEqual(spread(balance), expected_spread(50 * US))
        self.assertEqual(
            [(row["rank"], row["communication_ns"]) for row in report["processes"]],
            [(rank, STEPS * (MS - COMPUTE_NS[rank])) for rank in (5, 7, 6, 4, 3, 2, 1, 0)],
        )
        self.assertEqual(
            {row["name"]: spread(row) for row in report["spread"]},
            {
                "step": expected_spread(50 * US),
                "solve": expected_spread(0),
                "norm": [STEPS * 50 * US] * 3,
            },
        )
        self.assertEqual(report["spread"][0]["slowest"], "rank 5")
        self.assertIn("Slowest: rank 5, with 3.75 ms", self.text(*traces))

    def test_the_slowest_rank_is_found_though_others_wait_in_nccl(self):
        self.check(on_gpu, "gpu")

    def test_the_slowest_rank_is_found_though_others_wait_in_mpi(self):
        self.check(on_host, "host")

    def slowest(self, program, times):
        traces = [self.trace(program(ns), rank) for rank, ns in enumerate(times)]
        report = self.report(*traces)
        return report["balance"]["slowest"], {row["slowest"] for row in report["spread"]} - {""}

    def test_no_rank_is_slowest_unless_it_stands_out(self):
        for program in on_gpu, on_host:
            self.assertEqual(self.slowest(program, [400 * US, 401 * US, 410 * US]), ("", set()))
        self.assertEqual(
            self.slowest(on_gpu, [ns * US for ns in (400, 400, 600, 601)]), ("", set())
        )

    def test_a_rank_that_its_host_holds_up_is_found_by_the_waiting_of_the_others(self):
        def program(delay_ns, compute_ns):
            work = Workload()
            for _ in range(STEPS):
                work.wait(delay_ns)
                work.run("gemm", compute_ns)
                work.run(NCCL, MS - compute_ns - delay_ns)
            return work

        ranks = [(0, 500 * US), (500 * US, 400 * US), (0, 400 * US)]
        traces = [self.trace(program(*times), rank) for rank, times in enumerate(ranks)]
        balance = self.report(*traces)["balance"]
        self.assertEqual((balance["slowest"], balance["late_ns"]), ("rank 1", STEPS * 400 * US))
        text = self.text(*traces)
        self.assertIn("Slowest: rank 1, which comes late", text)
        self.assertIn("One process straggles: rank 1", text)

    def test_a_process_without_gpu_work_is_listed_but_not_compared(self):
        report = self.report(
            self.trace(on_host(US)), self.trace(on_gpu(US), 0), self.trace(on_gpu(US), 1)
        )
        self.assertEqual((report["balance"]["processes"], report["balance"]["slowest"]), (2, ""))
        self.assertRegex(names(report["processes"])[2], r"^replay, pid \d+$")
        self.assertNotIn("work_ns", report["processes"][2])

    def test_times_are_called_approximate_only_across_hosts(self):
        here, also_here, there = (self.long_run(2, host) for host in ("a", "a", "b"))
        self.assertNotIn("approximate", self.text(here, also_here))
        self.assertIn("Times between hosts are approximate", self.text(here, there))
        self.assertEqual(self.report(here, there)["balance"]["approximate"], 1)

    def test_only_processes_with_the_same_job_are_compared(self):
        def slowest(*processes):
            traces = []
            for name, ms, rank in processes:
                work = Workload()
                work.stay(name, ms * MS)
                traces.append(self.trace(work, rank))
            balance = self.report(*traces)["balance"]
            return bool(balance["slowest"]), balance["work_ns.max"] // MS

        parent, worker = ("main", 90, None), ("task", 10, None)
        self.assertFalse(slowest(parent, worker)[0])
        self.assertEqual(slowest(parent, worker, worker), (False, 10))
        self.assertEqual(slowest(parent, worker, worker, ("task", 30, None)), (True, 30))
        self.assertEqual(slowest(("a", 5, 0), ("b", 7, 1), parent, *[worker] * 3), (True, 7))

    def test_processes_that_recorded_nothing_have_no_slowest(self):
        self.assertNotIn("Slowest", self.text(self.trace(Workload(), 0), self.trace(Workload(), 1)))


if __name__ == "__main__":
    unittest.main()
