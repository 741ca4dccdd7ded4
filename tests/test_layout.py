"""The sources keep to the layout of docs/architecture.md, and the manual's links resolve."""

import graphlib
import re
import subprocess
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SRC = ROOT / "src"
# Each may include itself and those before it.
LAYERS = """core preload record cuda collect analysis trace export report services runtime inject
    cli python""".split()
TOP_LEVEL = {
    "CMakeLists.txt",
    "LICENSE",
    "README.md",
    "docs",
    "examples",
    "include",
    "src",
    "tests",
}


def includes():
    """Pairs of a file and one that it includes, both relative to src."""
    for file in sorted(SRC.rglob("*.[ch]")):
        for name in re.findall(r'^\s*#\s*include "(.+?)"', file.read_text(), re.MULTILINE):
            for found in ((file.parent / name).resolve(), SRC / name):
                if found.is_file() and found.is_relative_to(SRC):
                    yield file.relative_to(SRC), found.relative_to(SRC)
                    break


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


class Layout(unittest.TestCase):
    def test_the_manual_s_links_resolve(self):
        for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("tests/**/*.md")]:
            for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", prose(page)):
                target = page.parent / path if path else page
                with self.subTest(page=page.name, link=f"{path}#{anchor}"):
                    self.assertTrue(target.exists() and (not anchor or anchor in anchors(target)))

    def test_each_folder_includes_only_those_before_it(self):
        folders = {file.relative_to(SRC).parts[0] for file in SRC.rglob("*.[ch]")}
        self.assertEqual(folders, set(LAYERS))
        wrong = [
            f"{file} includes {header}"
            for file, header in includes()
            if LAYERS.index(header.parts[0]) > LAYERS.index(file.parts[0])
        ]
        self.assertFalse(wrong, "\n".join(["", *wrong]))

    def test_includes_form_no_circle(self):
        order = graphlib.TopologicalSorter()
        for file, header in includes():
            order.add(str(file), str(header))
        try:
            order.prepare()
        except graphlib.CycleError as error:
            self.fail(" includes ".join(reversed(error.args[1])))

    @unittest.skipUnless((ROOT / ".git").exists(), "only git knows which files are the project's")
    def test_the_top_level_holds_nothing_else(self):
        files = subprocess.check_output(["git", "ls-files", ":!.*"], cwd=ROOT, text=True)
        self.assertEqual({line.split("/")[0] for line in files.splitlines()}, TOP_LEVEL)


if __name__ == "__main__":
    unittest.main()
