"""Help, the version, and mistakes on the command line."""

import os
import re
import unittest

from running import GPUPROF, ProgramTest


class Manners(ProgramTest):
    def test_each_command_is_listed_and_has_help_with_examples(self):
        overview = self.call(GPUPROF, "--help").out
        commands = re.findall(r"(?m)^  (\w+)  +\w", overview)
        self.assertEqual(commands, ["run", "report", "export", "diff", "metrics", "doctor"])
        for command in commands:
            result = self.call(GPUPROF, command, "--help")
            self.assertRegex(result.out, rf"(?s)^usage: gpuprof {command}.*Example.*gpuprof")
            self.assertEqual(result.err, "")
            self.assertEqual(self.call(GPUPROF, command, "-h").out, result.out)
        self.assertEqual(self.call(GPUPROF, code=2).err, overview)

    def test_the_version_is_the_projects(self):
        self.assertEqual(
            self.call(GPUPROF, "--version").out.split()[:2], ["gpuprof", os.environ["VERSION"]]
        )

    def test_mistakes_are_named(self):
        mistakes = {
            "rnu": '"rnu" is not a command',
            "run": "no program was given",
            "run --fast true": "--fast is not an option of `gpuprof run`",
            "run -qx true": "-x is not an option",
            "run --output=t -xq true": "-x is not an option",
            "run --quiet=yes true": "--quiet takes no value",
            "run --cuda-profiler=on true": "--cuda-profiler takes no value",
            "run --delay": "--delay needs a value",
            "run --delay soon true": '--delay is "soon"; it must be a time',
            "run --delay -1s true": '--delay is "-1s"',
            "run --duration 0 true": "--duration must be at least 1ms",
            "doctor now": "takes no arguments",
        }
        for arguments, message in mistakes.items():
            with self.subTest(arguments):
                result = self.call(GPUPROF, *arguments.split(), code=2)
                self.assertIn(message, result.err)
                self.assertEqual(result.out, "")

    def test_a_bad_variable_stops_run_before_the_program_starts(self):
        result = self.profile("touch", "ran", code=2, variables={"GPUPROF_EVENTS": "maybe"})
        self.assertIn('GPUPROF_EVENTS is "maybe"', result.err)
        self.assertEqual(self.files(), [])


if __name__ == "__main__":
    unittest.main()
