"""Source lines on the web page, in a real browser."""

import ctypes.util
import os

from browser import BrowserTest, main
from lines import LinesTest
from running import skip

if not ctypes.util.find_library("dw"):
    skip("libdw is not installed")


class Page(BrowserTest, LinesTest):
    def test_the_table_and_the_timeline_have_the_lines(self):
        report = self.check_lines("--stacks", "native", os.environ["NATIVE"])
        self.command("report", "--html", self.folder / "page.html", *self.folder.glob("*.gpuprof"))
        self.browser.open(self.folder / "page.html")
        shown = [row[0] for row in self.ask("look")["tables"]["Lines"]]
        tips = "\n".join(self.browser.value("slices().map(describeSlice)"))
        for row in report["lines"]:
            self.assertIn(f"{row['file']}:{row['line']}", shown)
            self.assertIn(f"\nat {os.path.basename(row['file'])}:{row['line']} in ", tips)


if __name__ == "__main__":
    main()
