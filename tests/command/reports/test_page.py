"""`gpuprof report --html`, in a real browser."""

from browser import CONTROL, SHIFT, BrowserTest, first_cells, main
from workloads import HOSTILE_NAMES, MS, NCCL, US, CommandTest, Workload, hostile_workload, training

SHOWN_NAMES = HOSTILE_NAMES[:3] + [
    "\\u001b[2J\\u202eevil\\xff \u65e5\u672c\U0001f680",
    "__proto__",
]


class PageTest(BrowserTest, CommandTest):
    def look(self, *arguments, width=1280):
        self.page = self.folder / f"page{next(self.numbers)}.html"
        self.command("report", "--html", self.page, *arguments)
        self.browser.open(self.page, width)
        return self.ask("look")

    def rows(self, section):
        return first_cells(self.ask("look")["tables"][section])

    def follow_finding(self, words):
        index = next(i for i, text in enumerate(self.ask("look")["findings"]) if words in text)
        self.click("Findings", f":nth-child({index + 1} of .finding) .link")

    def in_view(self):
        return self.browser.value("[timelineView.start, timelineView.end]")

    def ns_in_view(self):
        start, end = self.in_view()
        return end - start

    def tip_of(self, name, index=0):
        self.browser.hover(self.ask("pointOfSlice", name, index))
        return self.browser.value("tip.hidden ? '' : tip.textContent")

    def slices(self):
        return self.browser.value("slices().map((s) => [s.name, s.start, s.end, s.row])")

    def test_tables_flame_graph_and_utilisation_show_the_workload(self):
        work = training()
        seen = self.look(self.trace(work))
        tables = seen["tables"]
        self.assertRegex(" ".join(seen["findings"]), 'starved while the host is in "load".*Fix: ')
        self.assertEqual(first_cells(tables["Regions"]), ["step", "load", "forward", "reduce"])
        self.assertEqual(tables["Kernels"][0][:4], ["\u25b8gemm", "4", "2.40 ms", "39.2%"])
        self.assertEqual(first_cells(tables["Communication kernels"]), [NCCL])
        self.assertEqual(tables["Copies and sets"][0][-1], "20.0 GB/s")
        self.assertEqual(tables["Largest idle gaps"][0][:2], ["load", "5.00 ms"])
        self.assertEqual(seen["order"][:2], ["Findings", "Timeline"])
        causes = tables["Each device's time, by cause"]
        self.assertIn(["with no kernel but communication", "3.60 ms", "16.7%"], causes)
        self.assertIn(["in load", "15.0 ms", "69.6%"], causes)
        self.click("Kernels", "th", "calls")
        self.assertEqual(self.rows("Kernels"), ["relu", "gemm"])
        self.click("Kernels", "button.twig")
        self.assertEqual(self.rows("Kernels"), ["relu", "in step > forward", "gemm"])
        self.click("Regions", "input")
        self.browser.call("Input.insertText", text="FORWARD")
        self.assertEqual(self.rows("Regions"), ["step", "forward"])
        self.click("Flame graph", ".frame", "forward")
        self.assertAlmostEqual(dict(seen["frames"])["gemm"], 100 * 600 / 1630, places=2)
        self.assertAlmostEqual(dict(self.ask("frames"))["gemm"], 100 * 600 / 630, places=2)

        timeline = self.browser.value("timeline.utilization")
        (series,) = timeline["devices"]
        starts = [timeline["start_ns"] + i * timeline["bin_ns"] for i in range(1000)]
        for key, left_out in ("busy_ns", None), ("compute_ns", NCCL):
            self.assertEqual(
                series[key],
                [
                    sum(
                        max(0, min(each.end, start + timeline["bin_ns"]) - max(each.start, start))
                        for each in work.operations
                        if each.name != left_out
                    )
                    for start in starts
                ],
            )
        self.assertEqual(seen["charts"], 1)

    def test_names_stay_text(self):
        trace = self.trace(hostile_workload()).rename(self.folder / "<img id=injected>.gpuprof")
        seen = self.look(trace)
        self.assertEqual(seen["title"], f"gpuprof report: {trace.name}")
        self.assertFalse(seen["injected"] or seen["overflows"])
        expected = [*SHOWN_NAMES, "x" * 600 + "\u2026"]
        self.assertEqual(first_cells(seen["tables"]["Regions"]), expected)
        labels = [*expected[:-1], "x" * 72 + "..."]
        self.assertCountEqual(first_cells(seen["tables"]["Kernels"]), labels)
        for name in SHOWN_NAMES:
            self.assertEqual(self.tip_of(name).split("\n")[0], name)
            self.browser.click(self.ask("pointOfSlice", name, 0))
            self.assertIn(f"in {name}", self.browser.value("timelineView.details.textContent"))
        self.assertFalse(self.ask("look")["injected"])
        self.assertFalse(self.look(trace, width=400)["overflows"])

    def test_thousands_of_rows_make_a_small_document(self):
        work = Workload()
        for number in range(5000):
            with work.region(f"region {number}"):
                work.run(f"kernel {number}", US + number)
        seen = self.look(self.trace(work))
        self.assertEqual(len(seen["tables"]["Kernels"]), 25)
        self.assertLess(seen["elements"], 2000)
        self.assertEqual(first_cells(seen["tables"]["Kernels"])[0], "kernel 4999")
        kept = self.browser.value("report.regions.map((row) => row.name)")
        self.assertCountEqual(kept, [f"region {number}" for number in range(1000, 5000)])
        self.assertIn("with the least time are left out", "".join(seen["notes"]))

    def test_the_regions_under_kernels_and_the_frames_are_bounded_and_the_page_says_so(self):
        work = Workload()
        for region in range(260):
            with work.region(f"layer {region}x"):
                for kernel in range(200):
                    work.run(f"kernel{kernel}", (kernel + 1) * US + region)
        trace = self.trace(work)
        notes = "".join(self.look(trace)["notes"])
        self.assertIn("Under a kernel, the regions with the least time are left out", notes)
        self.assertIn("narrowest frames are left out", notes)
        counts = "report.kernels.map((row) => [row.regions.length, row.regions_left_out])"
        ((kept, left_out),) = set(map(tuple, self.browser.value(counts)))
        self.assertTrue(80 < kept <= 100 and kept + left_out == 260)
        frames = self.browser.value(
            "report.flame.find((frame) => frame.name === 'layer 259x').children"
            ".map((frame) => [frame.name, frame.gpu_ns])"
        )
        self.assertEqual(frames[0], ["kernel199", 200 * US + 259])
        self.look("--top", 120, "--filter", "kernel", trace)
        self.assertEqual(self.browser.value(counts), [[120, 140]] * 120)
        self.look("--top", 2, trace)
        self.click("Kernels", "button.twig")
        self.assertEqual(
            self.rows("Kernels"),
            ["kernel199", "in layer 259x", "in layer 258x", "and in 258 more", "kernel198"],
        )

    def test_ranks_without_gpu_tracing_have_a_page_that_says_so(self):
        traces = [self.trace(training(), rank, GPUPROF_KERNELS="off") for rank in (0, 1)]
        seen = self.look(*traces)
        self.assertEqual(first_cells(seen["tables"]["Processes"]), ["rank 0", "rank 1"])
        self.assertIn('Source "kernels" is off', "".join(seen["notes"]))
        self.assertEqual((seen["charts"], dict(seen["frames"])["step"]), (0, 100))

    def test_an_empty_trace_has_a_page(self):
        self.assertEqual(self.look(self.trace(Workload()))["tables"], {})

    def test_the_timeline_has_every_operation_and_nests_the_regions(self):
        work = training()
        seen = self.look(self.trace(work))
        self.assertEqual([kind for _, kind in seen["tracks"]], ["stream", "regions", "calls"])
        self.assertEqual(seen["notes"], [])
        slices = self.slices()
        for each in work.operations:
            self.assertIn([each.name.replace("_Z4gemmPf", "gemm"), each.start, each.end, 0], slices)
        for row in work.rows:
            if row["kind"] == "region":
                period = [row["host_start_ns"], row["host_end_ns"]]
                self.assertIn([row["name"], *period, int(row["name"] != "step")], slices)
        self.assertEqual(len(slices), 2 * len(work.operations) + 16)
        self.assertRegex(
            self.tip_of("gemm"),
            r"^gemm\n600 \u00b5s, from 5.10 ms\ngrid \(1,1,1\), block \(32,2,1\)\n"
            r"launched 1.00 \u00b5s earlier, by .*Thread .*\nin step \u203a forward$",
        )
        self.assertIn("launched 630 \u00b5s of GPU work", self.tip_of("forward", 1))
        red, _, blue, alpha = self.ask("colourAt", self.ask("pointOfSlice", NCCL, 1))
        self.assertTrue(alpha == 255 and red > blue + 50)

    def test_the_mouse_the_buttons_and_the_keys_move_the_timeline(self):
        self.look(self.trace(training()))
        browser, first = self.browser, self.ns_in_view()
        self.click("Timeline", "button", "+")
        self.assertAlmostEqual(self.ns_in_view(), first / 2, places=3)
        start, _ = self.in_view()
        self.click("Timeline", "button", "\u2190")
        self.assertAlmostEqual(self.in_view()[0], start - first / 4, places=3)

        x, y = self.ask("pointOfSlice", "gemm", 1)
        browser.drag((x, y), (x - 100, y))
        self.assertAlmostEqual(self.ask("pointOfSlice", "gemm", 1)[0], x - 100, delta=1.5)
        browser.wheel((x - 100, y), -100, CONTROL)
        self.assertLess(self.ns_in_view(), first / 2.5)
        self.assertAlmostEqual(self.ask("pointOfSlice", "gemm", 1)[0], x - 100, delta=1.5)

        browser.click((x - 100, y), count=2)
        self.assertAlmostEqual(self.ns_in_view(), 840 * US, places=3)
        browser.press("s")
        self.assertAlmostEqual(self.ns_in_view(), 1260 * US, places=3)
        start, _ = self.in_view()
        browser.press("ArrowRight")
        self.assertAlmostEqual(self.in_view()[0], start + 252 * US, places=3)
        browser.press("0")
        self.assertEqual(self.in_view()[0], 0)
        browser.drag(*(self.ask("pointOfSlice", "gemm", i) for i in (1, 2)), modifiers=SHIFT)
        self.assertAlmostEqual(self.ns_in_view(), 1.1 * 6636 * US, delta=60 * US)

    def test_a_long_trace_keeps_detail_around_its_findings_and_says_where_it_does_not(self):
        trace = self.long_run(1000)
        seen = self.look(trace)
        self.assertLess(self.page.stat().st_size, 3e6)
        slices = self.slices()
        left_out = 1000 * (2 * 100 + 12) + 1 - len(slices)
        self.assertIn(f"{left_out:,} slices are left out", "".join(seen["notes"]))

        # A page of only the period before the stall is whole, and must have the same slices.
        ((_, stall_ns, stall_end_ns, _),) = [each for each in slices if each[0] == "stall"]
        reach_ns = self.browser.value("timeline.reach_ns")
        self.assertGreater(reach_ns, 5 * MS)
        self.follow_finding('"stall"')
        start, end = self.in_view()
        self.assertTrue(start < stall_ns and stall_end_ns < end)
        self.assertIn("stall\n1.00 s", self.tip_of("stall"))
        self.follow_finding("Launch-bound")
        self.assertLess(self.ns_in_view(), reach_ns)

        def near(found):
            return [each for each in found if stall_ns - reach_ns < each[2] <= stall_ns]

        seen = self.look(f"--from={stall_ns - reach_ns - MS}ns", f"--to={stall_ns + MS}ns", trace)
        self.assertNotIn("left out", "".join(seen["notes"]))
        self.assertEqual(near(slices), near(self.slices()))

    def test_links_lead_to_the_period_of_a_finding_and_of_a_gap(self):
        trace = self.trace(training())
        report = self.report("--gaps", trace)
        finding, gap = report["findings"][0], report["idle_gaps"][0]
        self.look(trace)
        for section, start, end in (
            ("Findings", finding["start_ns"], finding["end_ns"]),
            ("Largest idle gaps", gap["start_ns"], gap["start_ns"] + gap["idle_ns"]),
        ):
            self.click("Timeline", "button", "Whole run")
            self.click(section, ".link")
            self.assertEqual(self.in_view(), [2 * start - end, 2 * end - start])
            top = self.browser.value("timelineView.canvas.getBoundingClientRect().top")
            self.assertTrue(0 <= top < 900)

    def test_a_window_keeps_the_regions_that_reach_into_it(self):
        self.look("--from=5500us", "--to=6500us", self.trace(training()))
        self.assertCountEqual(
            [each[0] for each in self.slices() if not each[0].startswith("launch of")],
            ["step", "forward", "reduce", NCCL, *["relu"] * 3],
        )

    def test_work_of_a_helper_thread_shows_in_its_leaders_region(self):
        work = Workload()
        with work.region("backward"):
            work.wait(MS)
            work.run("gradient", 2 * MS, thread=1)
        seen = self.look(self.trace(work))
        self.assertEqual(first_cells(seen["tables"]["Regions"]), ["backward", "(other threads)"])
        self.click("Timeline", "button", "Whole run")
        self.assertIn("other threads launched 2.00 ms", self.tip_of("backward"))

    def test_a_large_job_has_tracks_for_its_first_ranks_and_its_slowest(self):
        traces = []
        for rank in range(19):
            work = Workload()
            work.run("gemm", 9 * MS if rank == 18 else MS)
            traces.append(self.trace(work, RANK=str(rank), WORLD_SIZE="19"))
        seen = self.look(*traces)
        programs = set(self.browser.value("timeline.tracks.map((track) => track.program)"))
        self.assertEqual(len(programs), 17)
        self.assertIn("rank 18,", "".join(programs))
        self.assertIn("4 slices are not drawn", "".join(seen["notes"]))

    def test_the_page_counts_what_has_no_track(self):
        work = Workload()
        for thread in range(130):
            with work.region("job", thread):
                work.wait(US)
        seen = self.look(self.trace(work))
        self.assertEqual(len(seen["tracks"]), 128)
        self.assertIn("2 slices are not drawn", "".join(seen["notes"]))


if __name__ == "__main__":
    main()
