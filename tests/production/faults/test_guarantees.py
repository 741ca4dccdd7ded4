"""Each test that docs/guarantees.md names exists."""

import re
import unittest
from pathlib import Path

TESTS = Path(__file__).resolve().parents[2]
PAGE = TESTS.parent / "docs" / "guarantees.md"


def defined_tests():
    names = set()
    for path in TESTS.rglob("*.c"):
        names.update(re.findall(r"(?m)^static void (\w+)\(UNUSED_STATE\)", path.read_text()))
        names.update(re.findall(r"(?m)^AS_VERSION\(\w+,\s+(\w+)\)", path.read_text()))
    for path in TESTS.rglob("*.py"):
        names.update(re.findall(r"def (test_\w+)\(", path.read_text()), [path.name])
    for path in (TESTS / "gpu").glob("*.cu"):
        checks = re.findall(r'\{"([\w-]+)", (?:\w+\}|\[\])', path.read_text())
        names.update(f"{path.stem}/{check}" for check in checks)
    return names


def named_tests():
    """Those in a last column that is headed "Tests", and those in brackets."""
    text = PAGE.read_text()
    places = re.findall(r"\((`\w+`(?:, `\w+`)*)\)", text)
    for rows in re.findall(r"(?m)\| Tests \|\n.*\n((?:\|.*\n)+)", text):
        places += [row.split("|")[-2] for row in rows.splitlines()]
    return [re.findall(r"`(.+?)`", place) for place in places]


class Guarantees(unittest.TestCase):
    def test_each_names_tests_that_exist(self):
        named = named_tests()
        self.assertGreater(len(named), 30)
        self.assertNotIn([], named)
        self.assertEqual({name for names in named for name in names} - defined_tests(), set())


if __name__ == "__main__":
    unittest.main()
