"""What `gpuprof run` makes of a program's NVTX calls."""

import os
import sys
import unittest

from running import MS, ProgramTest, instances, named, nvtx_program

STEPS = nvtx_program("STEPS")


class Calls(ProgramTest):
    def test_every_call_gives_its_region(self):
        depths = self.profile(nvtx_program("NVTX_CALLS")).out.split()
        self.assertEqual(list(map(int, depths)), [0, 1, 2, 2, 1, 0, -1, 0, 0, 0, 0])
        wide = "push A/push W \u00e9\u65e5\U0001f680"
        once = [
            "push A",
            wide,
            f"{wide}/push Ex",
            "start A",
            "start W",
            "start Ex",
            "net:read",
            "net:send",
            "disk:first",
            "net:second",
            "after",
            *(f"{wide}/push Ex/mark {kind}" for kind in ("A", "W", "Ex")),
        ]
        self.assertEqual(self.tree(), dict.fromkeys(once, 1) | {"(unnamed)": 4, "disk:read": 2})

        regions = self.whole_report()["regions"]
        first, second = (
            named(regions, name)["host_ns.total"] for name in ("disk:first", "net:second")
        )
        self.assertGreater(second, 190 * MS)
        self.assertLess(first, second, "a range that is popped out of turn ends at its pop")

    def test_ranges_cross_threads(self):
        self.profile(nvtx_program("NVTX_THREADS"), 50000)
        self.assertEqual(self.tree(), {"main": 1, "handed over": 50000, "outlives its thread": 1})
        last = named(self.whole_report()["regions"], "outlives its thread")
        self.assertGreater(last["host_ns.total"], 90 * MS)

    def test_running_numbers_do_not_split_the_totals(self):
        names = {
            "ProfilerStep#{0}": "ProfilerStep",
            "aten::mm, seq = {0}": "aten::mm",
            "[Executor] _forward_step {0}: 1 ctx reqs, {0} gen reqs": "[Executor] _forward_step",
            "execute_context_1({0})_generation_{0}(4)": "execute_context_generation",
            "execute_new_{0}_cached_4": "execute_new_cached",
            "XlaModule:#hlo_module=f,program_id={0}#": "XlaModule:#hlo_module=f#",
            "Thunk:#run_id={0},step_id={0},hlo_op=dot.1#": "Thunk:#hlo_op=dot.1#",
            "train#step_num={0}#": "train",
            "MmBackward0, stashed seq = {0}, seq = -{0}": "MmBackward0",
            "aten::add, op_id = {0}, sizes = [[2, 3]], input_op_ids = [({0},0), (0,-1)]": (
                "aten::add, sizes = [[2, 3]]"
            ),
        }
        kept = ["Optimizer.step#SGD.step", "layer 1", "layer 2", "GPU#0", "#1", "a, seq = b"]
        kept += ["execute_context_2", "[Executor] idle", "a,program_id=7"]
        numbered = [name.format(number) for name in names for number in (7, 12, 3456)]
        self.profile(STEPS, *(word for name in numbered + kept for word in ("push", name, "pop")))
        self.assertEqual(self.tree(), dict.fromkeys(names.values(), 3) | dict.fromkeys(kept, 1))

    def test_an_option_folds_the_programs_own_numbers(self):
        steps = "mark batch-1 mark batch-22 mark layer-1".split()
        self.profile("--fold", "batch-*", STEPS, *steps)
        self.assertEqual(self.tree(), {"batch-*": 2, "layer-1": 1})

    def test_what_cannot_be_recorded_is_counted_and_keeps_the_nesting(self):
        self.profile(
            STEPS,
            "push",
            "outer",
            "push",
            "x" * 70000,
            "pop",
            "mark",
            "inner",
            "pop",
            *["push", "deep"] * 260,
            *["pop"] * 260,
            "push",
            "never popped",
        )
        report = self.report(self.folder / "steps.gpuprof")
        self.assertEqual(instances(report["tree"])["outer/inner"], 1)
        self.assertEqual(named(report["regions"], "deep")["calls"], 256)
        self.assertEqual(report["health"]["lost.refused"], 1 + 4)
        self.assertEqual(report["health"]["lost.unfinished"], 1)

    @unittest.skipIf(os.environ["SANITIZE"], "Python cannot load a sanitized library")
    def test_a_module_that_python_loads(self):
        script = (
            "import ctypes, sys\n"
            "words = (ctypes.c_char_p * 4)(b'', b'mark', b'from Python', None)\n"
            "ctypes.CDLL(sys.argv[1]).main(3, words)"
        )
        self.profile(sys.executable, "-c", script, nvtx_program("STEPS_MODULE"))
        self.assertEqual(self.tree(), {"from Python": 1})


class Window(ProgramTest):
    def test_a_delay_leaves_the_start_out(self):
        self.profile("--delay", "1h", STEPS, "mark", "early")
        self.assertEqual(self.tree(), {})

    def test_a_duration_leaves_the_end_out(self):
        self.profile("--duration", "1ms", STEPS, "sleep", 20, "mark", "late")
        self.assertEqual(self.tree(), {})

    def test_recording_starts_and_stops_while_the_program_runs(self):
        self.profile(
            "--delay",
            "1.5s",
            "--duration",
            "1.5s",
            STEPS,
            "push",
            "early",
            "sleep",
            2000,
            "push",
            "inside",
            "sleep",
            2000,
            "mark",
            "late",
            "pop",
            "pop",
        )
        self.assertEqual(self.tree(), {"inside": 1})

    def test_a_delay_counts_from_the_commands_start(self):
        self.profile("--delay", "200ms", STEPS, "sleep", 250, "exec", "mark", "first call")
        self.assertEqual(self.tree(), {"first call": 1})


class Linked(ProgramTest):
    def check(self, steps, tree):
        for way in ("SHARED", "STATIC", "EXPORTED"):
            with self.subTest(way):
                result = self.profile(
                    "-o", f"{way}.gpuprof", nvtx_program(f"STEPS_{way}"), *steps.split()
                )
                self.assertEqual(result.err.count("Trace: "), 1)
                self.assertEqual(self.tree(f"{way}*"), tree)

    def test_the_library_is_called_first(self):
        self.check("start own push nvtx items 5 pop stop", {"own": 1, "own/nvtx": 1})
        self.assertEqual(named(self.whole_report("STATIC*")["regions"], "nvtx")["items.total"], 5)

    def test_nvtx_is_called_first(self):
        self.check("push nvtx start own stop pop", {"nvtx": 1, "nvtx/own": 1})

    def test_a_region_and_a_range_cross(self):
        for steps in (
            "start short push long stop sleep 20 pop",
            "push short start long pop sleep 20 stop",
            "start long pop push short pop pop sleep 20 stop",
            "pause start unseen resume push long stop mark short sleep 20 pop",
            "pause push unseen resume start long pop mark short sleep 20 stop",
            "start long push short pause start unseen resume pop stop sleep 20 stop",
        ):
            for way in ("SHARED", "STATIC", "EXPORTED"):
                with self.subTest(steps=steps, way=way):
                    program = nvtx_program(f"STEPS_{way}")
                    self.profile("-o", "crossed.gpuprof", program, *steps.split())
                    report = self.report(self.folder / "crossed.gpuprof")
                    short, long = (named(report["regions"], name) for name in ("short", "long"))
                    self.assertEqual((short["calls"], long["calls"]), (1, 1))
                    self.assertGreater(long["host_ns.total"], 19 * MS)
                    self.assertEqual(report["health"]["lost"], 0)

    def test_a_range_that_outlived_a_region_is_unfinished_once(self):
        self.profile(
            "-o", "open.gpuprof", nvtx_program("STEPS_SHARED"), *"start a push b stop".split()
        )
        self.assertEqual(self.report(self.folder / "open.gpuprof")["health"]["lost.unfinished"], 1)

    def test_nvtx_is_never_called(self):
        self.check("start own stop", {"own": 1})

    def test_a_shutdown_does_not_end_the_commands_run(self):
        self.check("init mark before shutdown mark after", {"before": 1, "after": 1})

    def test_a_pause_holds_for_nvtx_too(self):
        self.check(
            "start own pause push unseen resume pop mark seen stop", {"own": 1, "own/seen": 1}
        )


if __name__ == "__main__":
    unittest.main()
