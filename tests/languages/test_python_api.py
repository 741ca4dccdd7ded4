"""The Python package's regions, counters and reads."""

import copy
import ctypes
import html
import pickle
import sys
import threading
import unittest
from types import SimpleNamespace

import fake_gpu
import libgpuprof
from fake_gpu import RunTest, kernel, needs_gpu
from libgpuprof import read, record, region


class Recording(RunTest):
    def test_values_keep_their_type_and_all_their_bits(self):
        for step in (1, 2):
            with region("größe"):
                record("whole", -(2**60) - step)
                record("real", step / 4)
                self.assertRaises(OverflowError, record, "whole", 2**63)
        totals = read("größe")
        self.assertEqual(
            [totals[name] for name in ("name", "calls", "whole.total", "real.total")],
            ["größe", 2, -(2**61) - 3, 0.75],
        )
        self.assertEqual(libgpuprof.read_last("größe")["real"], 0.5)

    def test_a_tensor_of_floats_is_a_float(self):
        class Tensor:
            def __index__(self):
                raise TypeError("only integer tensors")

            def __float__(self):
                return 0.25

        with region("step"):
            record("loss", Tensor())
        self.assertEqual(read("step")["loss.total"], 0.25)

    def test_regions_close_after_an_exception(self):
        with self.assertRaises(KeyError), region("raises"):
            raise KeyError
        self.assertEqual(read("raises")["calls"], 1)
        self.assert_all_closed()

    def test_errors_name_their_cause(self):
        with region("step"):
            record("n", 1)
            self.assertRaisesRegex(libgpuprof.Error, "first recorded as Int", record, "n", 0.5)
            self.assertRaises(TypeError, record, "n", "1")
        for name in ("", "a\0b", "x" * 65537):
            self.assertRaisesRegex(ValueError, "a name must", region, name)
        self.assertRaisesRegex(TypeError, "must be a str", region, len)
        self.assertRaisesRegex(TypeError, "stream=None", region, "x", colour=1)
        self.assertRaisesRegex(TypeError, "a stream must", region, "x", "default")
        self.assertRaisesRegex(ValueError, "address", region, "x", -1)
        self.assertRaisesRegex(RuntimeError, "not open", region("x").__exit__, None, None, None)
        self.assertRaisesRegex(libgpuprof.NotFoundError, '"never"', read, "never")
        self.assertRaisesRegex(libgpuprof.Error, 'no option "outptu"', libgpuprof.init, outptu="x")
        self.assertRaisesRegex(libgpuprof.Error, "on or off", libgpuprof.init, kernels="some")
        self.assertRaisesRegex(libgpuprof.Error, "No such file", libgpuprof.Trace, "missing")
        self.assertRaisesRegex(libgpuprof.Error, "output=", libgpuprof.page)

    def test_a_decorated_function_may_recurse_past_the_limit(self):
        @region("walk")
        def walk(depth):
            """Its text."""
            return depth and 1 + walk(depth=depth - 1)

        self.assertEqual((walk(299), walk.__doc__), (299, "Its text."))
        self.assertEqual((read("walk")["calls"], libgpuprof.health()["lost.refused"]), (256, 44))

    def test_a_region_can_be_copied_and_pickled(self):
        held = {"region": region("kept")}
        for each in (copy.deepcopy(held), pickle.loads(pickle.dumps(held))):
            with each["region"]:
                pass
        self.assertEqual(read("kept")["calls"], 2)

    @unittest.skipIf(sys.version_info >= (3, 12), "None is never freed")
    def test_none_keeps_its_references(self):
        before = sys.getrefcount(None)
        for _ in range(1000):
            with region("step"):
                record("n", 1)
        self.assertAlmostEqual(sys.getrefcount(None), before, delta=500)

    def test_an_option_takes_a_list(self):
        libgpuprof.init(sample=["first", "second"])
        self.addCleanup(libgpuprof.shutdown)
        self.assertIn("first,second", str(libgpuprof.health()["sources"]))
        self.assertRaisesRegex(TypeError, "an option takes", libgpuprof.init, output=sys.stdout)

    def test_threads_share_a_region(self):
        shared = region("work")

        def work():
            for _ in range(500):
                with shared:
                    record("items", 3)

        threads = [threading.Thread(target=work) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        self.assertEqual(read("work")["items.total"], 4 * 500 * 3)

    def test_no_name_confuses_the_table_of_regions(self):
        names = ['\n"regions": ', ',\n"tree": ', "tree", "]\\", "\r\u2028\U0001f680", "x" * 60000]
        for name in names:
            with region(name):
                record(name, 1)
        rows = libgpuprof.regions()
        self.assertEqual([row["name"] for row in rows], names)
        self.assertEqual(rows, libgpuprof.report_data()["regions"])

    def test_intervals_pauses_and_open_regions(self):
        interval = libgpuprof.Interval("step")
        for count in (3, 2):
            for _ in range(count):
                with region("step"):
                    pass
            libgpuprof.pause()
            with region("step"):
                record("ignored", 1)
            libgpuprof.resume()
            self.assertEqual(interval.read()["calls"], count)
        with region("outer"):
            self.assertEqual([row["name"] for row in libgpuprof.open_regions()], ["outer"])


@needs_gpu
class Gpu(RunTest):
    def test_streams_of_each_kind(self):
        address = fake_gpu.STREAM
        streams = [
            address,
            SimpleNamespace(cuda_stream=address),
            SimpleNamespace(ptr=address, synchronize=None),
            SimpleNamespace(__cuda_stream__=lambda: (0, address)),
        ]
        for stream in streams:
            with region("timed", stream=stream):
                kernel(1000)
        self.assertEqual(read("timed")["event_ns.count"], 4)
        self.assertEqual(fake_gpu.fake.fake_events_recorded_on(ctypes.c_void_p(address)), 8)

    def test_a_trace_reads_as_the_run_did(self):
        path = self.folder / "t.gpuprof"
        libgpuprof.init(output=path)
        self.addCleanup(libgpuprof.shutdown)
        with region("<step>"), region("inner"):
            kernel(3000)
            kernel(5000, b"add")
        kernels = libgpuprof.kernels("<step>")
        self.assertEqual(
            [(row["name"], row["symbol"], row["gpu_ns.total"]) for row in kernels],
            [("add", "add", 5000), ("scale(float*)", "_Z5scalePf", 3000)],
        )
        self.assertEqual([row["path"] for row in libgpuprof.tree()][-1], ("<step>", "inner"))
        self.assertEqual({row["name"] for row in libgpuprof.regions()}, {"<step>", "inner"})
        self.assertEqual(libgpuprof.regions(), libgpuprof.report_data()["regions"])
        self.assertEqual(libgpuprof.devices()[0]["kernel_ns"], 8000)
        self.assertEqual(libgpuprof.findings(), libgpuprof.report_data()["findings"])
        self.assertIn("scale", libgpuprof.report())
        page = libgpuprof.page()
        self.assertIn(html.escape(page.html), page._repr_html_())
        self.assertIn("inner", page.html)

        with libgpuprof.Trace(path) as trace:
            self.assertEqual(trace.regions(), trace.report_data()["regions"])
            self.assertEqual(trace.kernels("<step>"), kernels)
            self.assertEqual(trace.read("inner")["gpu_ns.total"], 8000)
            self.assertEqual([row["gpu_ns.mean"] for row in trace.shapes("<step>")], [5000, 3000])
            self.assertEqual(
                [(row["name"], row["region"], row["duration_ns"]) for row in trace.operations()],
                [("scale(float*)", "inner", 3000), ("add", "inner", 5000)],
            )
            self.assertNotIn("bytes", trace.operations()[0])
            trace.export(self.folder / "t.csv")
            self.assertIn("scale", (self.folder / "t.csv").read_text())
            self.assertRaisesRegex(libgpuprof.Error, ".pftrace", trace.export, "t.what")
        self.assertRaisesRegex(libgpuprof.Error, "closed", trace.read, "inner")
        early = libgpuprof.Trace(path, to_ns=1)
        self.assertEqual(early.kernels(), [])
        self.assertNotIn("_Z5scalePf", early.page().html)

    def test_a_large_tree_gives_a_regions_kernels_as_the_run_did(self):
        path = self.folder / "t.gpuprof"
        libgpuprof.init(output=path)
        self.addCleanup(libgpuprof.shutdown)
        for half in "front", "back":
            with region(half):
                for layer in range(1100):
                    with region(f"layer {layer}x"):
                        kernel(1000 + layer + len(half))
        names = ["back", "back", None, "layer 7x", "front"]
        live = [libgpuprof.kernels(name) for name in names]
        self.assertEqual([rows[0]["calls"] for rows in live], [1100, 1100, 2200, 2, 1100])
        libgpuprof.flush()
        with libgpuprof.Trace(path) as trace:
            self.assertEqual([trace.kernels(name) for name in names], live)

    @unittest.skipUnless((3, 10) <= sys.version_info < (3, 15), "this Python has no stacks")
    def test_lines_read_the_same_from_the_run_and_its_trace(self):
        path = self.folder / "t.gpuprof"
        libgpuprof.init(output=path, stacks="python")
        self.addCleanup(libgpuprof.shutdown)
        kernel(1000)
        with region("step"):
            kernel(3000)
        libgpuprof.flush()
        line = kernel.__code__.co_firstlineno + 2
        for name, operations, ns in (None, 2, 4000), ("step", 1, 3000):
            place = {"file": fake_gpu.__file__, "function": "kernel", "line": line}
            expected = [place | {"operations": operations, "gpu_ns.total": ns}]
            self.assertEqual(libgpuprof.lines(name), expected)
            with libgpuprof.Trace(path) as trace:
                self.assertEqual(trace.lines(name), expected)
        self.assertRaises(libgpuprof.NotFoundError, libgpuprof.lines, "never")

    def test_unfinished_work_is_a_warning(self):
        libgpuprof.shutdown()
        libgpuprof.init(wait_ms=0)
        stream = ctypes.c_void_p(fake_gpu.STREAM)
        fake_gpu.fake.fake_stream_hold(stream)
        self.addCleanup(fake_gpu.fake.fake_stream_release, stream)
        with region("held"):
            kernel(1000)
        with self.assertWarns(libgpuprof.PendingWarning):
            self.assertEqual(read("held")["calls"], 1)

    def test_measure(self):
        restored = []
        result = libgpuprof.measure(
            lambda: (kernel(7000), record("flops", 14000)),
            restore=lambda: restored.append(1),
            max_ms=20,
        )
        self.assertEqual(result["median_ns"], 7000)
        self.assertEqual([row["name"] for row in result["kernels"]], ["scale(float*)"])
        self.assertEqual(len(restored), read("measure")["calls"])
        self.assertRaises(ZeroDivisionError, libgpuprof.measure, lambda: 1 / 0)
        self.assertRaisesRegex(libgpuprof.Error, "no work", libgpuprof.measure, lambda: None)


if __name__ == "__main__":
    unittest.main()
