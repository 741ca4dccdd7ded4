"""Jobs of several ranks."""

import json
import subprocess
import unittest

from running import GPUPROF, MS, ProgramTest, nvtx_program

STEPS = nvtx_program("STEPS")
# Rank 5 works longest, and the others wait longer still.
RANK = (
    'if [ "$OMPI_COMM_WORLD_RANK" = 5 ]; then set 1000 0; else set 0 1200; fi; '
    'exec "$0" push step push solve sleep $1 pop push MPI_Barrier sleep $2 pop pop'
)
MPIRUN = "mpirun"
HAS_OPEN_MPI = "Open MPI" in subprocess.getoutput(f"{MPIRUN} --version")


@unittest.skipUnless(HAS_OPEN_MPI, "Open MPI is not installed")
class OpenMpi(ProgramTest):
    mpirun = (MPIRUN, "--allow-run-as-root", "--oversubscribe", "--host", "localhost", "-n", 8)

    def check_job(self, result):
        self.assertEqual(result.err.count("gpuprof report, after"), 1, result.err)
        self.assertEqual(self.files(), [f"job.rank{rank}.gpuprof" for rank in range(8)])
        self.assertEqual(self.tree(), {"step": 8, "step/solve": 8, "step/MPI_Barrier": 8})
        report = self.whole_report()
        self.assertEqual(len(report["processes"]), 8)
        self.assertEqual(report["balance"]["slowest"], "rank 5")
        self.assertGreater(report["balance"]["work_ns.max"], 990 * MS)

    def test_a_command_for_each_rank(self):
        result = self.call(
            *self.mpirun, GPUPROF, "run", "-o", "job.gpuprof", "sh", "-c", RANK, STEPS
        )
        self.check_job(result)
        self.assertIn("rank 0 alone", result.err)

    def test_one_command_around_the_launcher(self):
        result = self.profile("-o", "job.gpuprof", *self.mpirun, "sh", "-c", RANK, STEPS)
        self.check_job(result)
        self.assertIn("Slowest: rank 5", result.err)

    def test_a_program_that_links_the_library(self):
        variables = {"GPUPROF_OUTPUT": "job.gpuprof", "GPUPROF_REPORT": "text"}
        script = RANK.replace("push", "start").replace("pop", "stop")
        self.check_job(
            self.call(
                *self.mpirun, "sh", "-c", script, nvtx_program("STEPS_SHARED"), variables=variables
            )
        )


class Variables(ProgramTest):
    def check(self, rank, **variables):
        result = self.profile("-o", "job.gpuprof", STEPS, "mark", "work", variables=variables)
        name = "job.gpuprof" if rank is None else f"job.rank{rank}.gpuprof"
        self.assertEqual(self.files(), [name], variables)
        self.assertEqual("gpuprof report, after" in result.err, not rank, variables)
        (self.folder / name).unlink()

    def test_each_launcher(self):
        for rank, size in (
            ("RANK", "WORLD_SIZE"),
            ("PMI_RANK", "PMI_SIZE"),
            ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
            ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
            ("FLUX_TASK_RANK", "FLUX_JOB_SIZE"),
            ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
        ):
            self.check(0, **{rank: 0, size: 4})
            self.check(3, **{rank: 3, size: 4})
            self.check(None, **{rank: 0, size: 1})

    def test_the_innermost_launcher_counts(self):
        slurm = {"SLURM_PROCID": 1, "SLURM_STEP_NUM_TASKS": 2}
        self.check(0, PMI_RANK=0, PMI_SIZE=8, **slurm)
        self.check(6, RANK=6, WORLD_SIZE=8, OMPI_COMM_WORLD_RANK=1, OMPI_COMM_WORLD_SIZE=2, **slurm)

    def test_launchers_that_give_no_size(self):
        for rank in ("PALS_RANKID", "PMIX_RANK"):
            self.check(0, **{rank: 0})
            self.check(3, **{rank: 3}, SLURM_PROCID=1, SLURM_STEP_NUM_TASKS=2)
        self.check(None, PMIX_RANK=0, OMPI_COMM_WORLD_RANK=0, OMPI_COMM_WORLD_SIZE=1)

    def test_an_inherited_rank_gives_way_to_an_inner_launcher(self):
        self.check(3, RANK=0, WORLD_SIZE=2, PMI_RANK=3, PMI_SIZE=4)
        launcher = 'PMI_RANK=1 PMI_SIZE=2 "$0" mark work; true'
        variables = {"RANK": 0, "WORLD_SIZE": 8}
        self.profile("-o", "job.gpuprof", "sh", "-c", launcher, STEPS, variables=variables)
        self.assertEqual(self.files(), ["job.rank1.gpuprof"])

    def test_ranks_that_are_exported_apart_share_an_origin(self):
        ends = []
        for rank, ms in enumerate((50, 0)):
            variables = {"PMI_RANK": rank, "PMI_SIZE": 2}
            self.profile("-o", "t", STEPS, "push", "a", "sleep", ms, "pop", variables=variables)
            export = json.loads(self.call(GPUPROF, "export", "-f", "chrome", f"t.rank{rank}").out)
            event = next(each for each in export["traceEvents"] if each["name"] == "a")
            ends += [event["ts"], event["ts"] + event["dur"]]
        self.assertEqual(ends, sorted(ends))

    def test_a_batch_script_is_no_rank(self):
        self.check(None, SLURM_PROCID=0, SLURM_NTASKS=8)

    def test_a_variable_that_only_shares_the_name_is_no_rank(self):
        self.check(None, RANK=16)
        for value in ("", "high", "2x", -1, 2**40):
            self.check(None, RANK=value, WORLD_SIZE=8)


if __name__ == "__main__":
    unittest.main()
