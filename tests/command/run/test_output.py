"""Where `gpuprof run` puts a trace, and what it says when it cannot."""

import os
import unittest

from running import GPUPROF, ProgramTest, nvtx_program

STEPS = nvtx_program("STEPS")


class Output(ProgramTest):
    def test_the_option_comes_before_the_variable_and_that_before_the_programs_name(self):
        variables = {"GPUPROF_OUTPUT": "variable.gpuprof"}
        self.profile(STEPS, "mark", "default")
        self.profile(STEPS, "mark", "variable", variables=variables)
        self.profile("-o", "option.gpuprof", STEPS, "mark", "option", variables=variables)
        self.assertEqual(
            {name: list(self.tree(name)) for name in self.files()},
            {
                "steps.gpuprof": ["default"],
                "variable.gpuprof": ["variable"],
                "option.gpuprof": ["option"],
            },
        )

    def test_a_percent_sign_in_the_folder_or_the_program_is_no_pattern(self):
        self.folder /= "100%p"
        self.folder.mkdir()
        (self.folder / "%x").symlink_to(STEPS)
        self.profile("./%x", "mark", "work")
        self.assertEqual(self.tree("%x.gpuprof"), {"work": 1})

    def test_a_rerun_reports_only_itself(self):
        self.profile(STEPS, "mark", "older")
        self.assertNotIn("older", self.profile(STEPS, "mark", "newer").err)
        self.assertEqual(self.tree("steps.gpuprof"), {"newer": 1})
        self.assertEqual(self.tree("*"), {"older": 1, "newer": 1})

    def test_a_bad_path_stops_the_command_before_the_program_starts(self):
        for path, cause in (
            ("absent/t.gpuprof", "absent/t.gpuprof cannot be written: No such"),
            (".", "is a folder"),
            ("%q", "unknown pattern"),
            ("x" * 5000, "too long"),
        ):
            self.assertIn(cause, self.profile("-o", path, "touch", "ran", code=2).err)
        self.assertEqual(self.files(), [])

    def test_a_file_that_is_no_trace_stops_the_command_too(self):
        (self.folder / "train.py").write_text("precious")
        result = self.profile("-o", "train.py", "touch", "ran", code=2)
        self.assertIn("another kind of file has that name", result.err)
        self.assertEqual(self.files(), ["train.py"])

    def test_any_user_and_any_rank_may_discard_the_trace(self):
        user = {"user": 65534} if os.getuid() == 0 else {}
        variables = {"RANK": 1, "WORLD_SIZE": 2}
        self.folder.chmod(0o777)
        try:
            self.call(GPUPROF, "--version", **user)
        except PermissionError:
            self.skipTest("the build is in a folder that only root may enter")
        self.call(GPUPROF, "run", "-o", "/dev/null", "touch", "ran", variables=variables, **user)
        self.assertEqual(self.files(), ["ran"])

    def test_a_trace_that_the_program_cannot_create_is_named_with_the_cause(self):
        for options, variables in (((), {}), (("-q",), {}), ((), {"RANK": 1, "WORLD_SIZE": 2})):
            (self.folder / "gone").mkdir()
            result = self.profile(
                *options,
                "-o",
                "gone/%r.gpuprof",
                "sh",
                "-c",
                'rmdir gone; "$0" mark work exit 42',
                STEPS,
                code=42,
                variables=variables,
            )
            self.assertRegex(result.err, r"gone/\d.gpuprof cannot be written: No such file")
            self.assertNotIn("neither CUDA nor NVTX", result.err)

    def test_a_trace_that_runs_out_of_room_is_named_with_the_cause(self):
        names = [word for number in range(2000) for word in ("mark", hash((number, 1)))]
        result = self.profile(
            "-q", "sh", "-c", 'ulimit -f 4; exec "$0" "$@" exit 42', STEPS, *names, code=42
        )
        self.assertIn("sh.gpuprof could not be written: File too large", result.err)


if __name__ == "__main__":
    unittest.main()
