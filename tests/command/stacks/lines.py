"""Compares the lines that a program says it launched from with those in its report."""

import json
from collections import Counter
from os.path import basename

from running import ProgramTest, named


def printed_lines(text):
    """GPU time by file, line and function, from rows of those four."""
    lines = Counter()
    for row in text.splitlines():
        file, line, function, ns = row.rsplit(" ", 3)
        lines[basename(file), int(line), function] += int(ns)
    return lines


def reported_lines(report):
    """A program knows its function's name, but not the scope before it."""
    lines = Counter()
    for row in report["lines"]:
        function = row["function"].rpartition(".")[2].rpartition("::")[2]
        lines[basename(row["file"]), row["line"], function] += row["gpu_ns.total"]
    return +lines


def source_of_stacks(report):
    return named(report["sources"], "stacks")


class LinesTest(ProgramTest):
    maxDiff = None

    def check_lines(self, *arguments, **options):
        """Profiles a program, and returns its report if that has exactly the program's lines."""
        self.process = self.profile("-o", "t.%p.gpuprof", *arguments, **options)
        report = self.whole_report()
        self.assertTrue(self.process.out)
        self.assertEqual(dict(reported_lines(report)), dict(printed_lines(self.process.out)))
        return report

    def flame_paths(self):
        """The ways from the top of the page's flame graph to each kernel."""

        def paths(rows):
            for row in rows:
                for rest in list(paths(row.get("children", []))) or [()]:
                    yield (row["name"], *rest)

        page = self.text("--html=-", *self.folder.glob("*.gpuprof"))
        start = page.index('"flame":') + len('"flame":')
        return set(paths(json.JSONDecoder().raw_decode(page[start:].lstrip())[0]))
