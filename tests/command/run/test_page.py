"""What only a real process can give the web page, in a real browser."""

import re

from browser import BrowserTest, first_cells, main
from running import GPUPROF, ProgramTest, nvtx_program

LIBRARY = nvtx_program("NVTX_LIBRARY")


class Page(BrowserTest, ProgramTest):
    def look(self):
        self.call(GPUPROF, "report", "--html", "page.html", *self.folder.glob("*.gpuprof"))
        self.browser.open(self.folder / "page.html")
        return self.ask("look")

    def test_tracks_have_the_names_of_threads_and_streams(self):
        self.profile("-o", "t.gpuprof", LIBRARY, "names")
        labels = {re.sub(r"\d+", "N", label) for label, _ in self.look()["tracks"]}
        expected = {"loader (Thread N)", 'main "loop" (Thread N)', "GPU N \u00b7 copies (Stream N)"}
        self.assertLessEqual(expected, labels)

    def test_open_regions_lead_the_page_and_are_on_the_timeline(self):
        self.profile("-o", "t.gpuprof", nvtx_program("STEPS"), "push", "outer", "push", "inner")
        self.assertEqual(self.look()["order"][0], "Still open")
        self.assertEqual(
            self.browser.value("slices().map((slice) => [slice.name, slice.row])"),
            [["outer (open)", 0], ["inner (open)", 1]],
        )

    def test_ranks_have_the_table_of_nccl_calls(self):
        for rank in range(4):
            self.profile("-q", LIBRARY, "nccl", rank, variables={"RANK": rank, "WORLD_SIZE": 4})
        rows = self.look()["tables"]["NCCL calls"]
        calls = self.report(*self.folder.glob("*.gpuprof"))["collectives"]
        self.assertEqual(first_cells(rows), [row["name"] for row in calls])
        self.assertRegex(rows[0][-1], "B/s$")


if __name__ == "__main__":
    main()
