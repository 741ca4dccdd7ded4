"""Regions in coroutines and generators own what their own code does, and nothing else."""

import asyncio
import contextlib
import cProfile
import inspect
import sys
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor

import fake_gpu
import libgpuprof
from fake_gpu import RunTest, kernel, needs_gpu
from libgpuprof import record, region


def work(ns):
    record("ns", ns)
    if fake_gpu.FAKES:
        kernel(ns)


async def steps(ns, count=3):
    for _ in range(count):
        work(ns)
        await asyncio.sleep(0)


async def bystander():
    for _ in range(9):
        if fake_gpu.FAKES:
            kernel(1)
        await asyncio.sleep(0)


def run_together(*coroutines):
    async def main():
        return await asyncio.gather(*coroutines, bystander(), return_exceptions=True)

    return asyncio.run(main())[:-1]


@contextlib.contextmanager
def wrapped(name):
    with region(name):
        yield


@contextlib.asynccontextmanager
async def wrapped_async(name):
    with region(name):
        await asyncio.sleep(0)
        yield


@contextlib.contextmanager
def stacked(name):
    with contextlib.ExitStack() as stack:
        stack.enter_context(region(name))
        yield


class Suspending(RunTest):
    def assert_owns(self, **expected):
        for counter in ["ns.total"] + ["gpu_ns.total"] * bool(fake_gpu.FAKES):
            self.assertEqual(self.totals(counter, *expected), list(expected.values()), counter)
        self.assert_all_closed()
        self.assertIsNone(sys.getprofile())

    def test_tasks_that_end_out_of_order(self):
        async def task(make, name, ns, count):
            with make(name):
                await steps(ns, count)

        for make in (region, wrapped, stacked):
            with self.subTest(make.__name__):
                a, b = f"{make.__name__}_a", f"{make.__name__}_b"
                run_together(task(make, a, 10, 2), task(make, b, 1000, 5))
                self.assert_owns(**{a: 20, b: 5000})
                self.assertEqual(self.totals("calls", a, b), [1, 1])

    def test_an_async_wrapper_and_a_shared_region(self):
        shared = region("shared")

        async def task(name, ns):
            async with wrapped_async(name):
                await steps(ns)
            with shared:
                await asyncio.sleep(0)
                shared(work)(ns)

        run_together(task("a", 10), task("b", 1000))
        self.assert_owns(a=30, b=3000, shared=1010)
        self.assertEqual(self.totals("calls", "shared"), [4])

    @needs_gpu
    def test_nested_regions_and_events(self):
        async def task(name, ns):
            with region(name):
                with region(f"{name}_inner"):
                    try:
                        await steps(ns)
                    finally:
                        work(ns)
                with region(f"{name}_plain", fake_gpu.STREAM):
                    work(ns)

        run_together(task("a", 10), task("b", 1000))
        self.assertEqual(
            {row["path"]: row["gpu_ns.total"] for row in libgpuprof.tree() if row.get("calls")},
            {
                **{("a",): 50, ("a", "a_inner"): 40, ("a", "a_plain"): 10},
                **{("b",): 5000, ("b", "b_inner"): 4000, ("b", "b_plain"): 1000},
            },
        )
        self.assertEqual(self.totals("event_ns.count", "a_plain"), [1])

    def test_host_time_includes_the_wait_and_cancelling_closes(self):
        async def waits():
            with region("waits"):
                work(5)
                await asyncio.sleep(60)

        async def main():
            await asyncio.wait_for(waits(), 0.02)

        self.assertIsInstance(run_together(main())[0], asyncio.TimeoutError)
        self.assert_owns(waits=5)
        self.assertGreater(self.totals("host_ns.total", "waits")[0], 1e7)

    def test_generators_that_interleave_or_are_abandoned(self):
        def items(name, ns, count):
            with region(name):
                for _ in range(count):
                    work(ns)
                    yield

        for _ in zip(items("a", 10, 2), items("b", 1000, 9), strict=False):
            with region("consumer"):
                work(7)
        self.assert_owns(a=20, b=2000, consumer=14)

        moved = items("moved", 3, 2)
        next(moved)
        closer = threading.Thread(target=moved.close)
        closer.start()
        closer.join()
        self.assert_owns(moved=3)

    def test_decorators(self):
        @region("coroutine")
        async def coroutine(ns):
            await steps(ns)
            return ns

        @region("generator")
        def generator():
            work((yield))
            try:
                yield
            except KeyError:
                work(100)
            return "end"

        @region("async_generator")
        async def async_generator():
            try:
                for item in range(9):
                    await steps(1000, 1)
                    yield item
            finally:
                await steps(1, 1)

        async def consume():
            async with contextlib.aclosing(async_generator()) as items:
                async for item in items:
                    with region("consumer"):
                        work(7)
                    if item == 1:
                        return item

        self.assertTrue(inspect.iscoroutinefunction(coroutine))
        self.assertEqual(run_together(coroutine(10), coroutine(20), consume()), [10, 20, 1])
        running = generator()
        next(running)
        running.send(5)
        self.assertRaisesRegex(StopIteration, "end", running.throw, KeyError())
        self.assert_owns(coroutine=90, generator=105, async_generator=2001, consumer=14)

    @unittest.skipIf(sys.version_info >= (3, 12), "each profiler has hooks of its own")
    def test_another_profiler_keeps_its_hook(self):
        async def task():
            with region("timed"):
                await asyncio.sleep(0)
                record("ns", 5)

        with self.assertWarnsRegex(RuntimeWarning, "decorator"), cProfile.Profile() as other:
            run_together(task())
            self.assertIs(sys.getprofile(), other)
        self.assertEqual(self.totals("ns.total", "timed"), [5])

    @unittest.skipIf(sys.version_info >= (3, 12), "each profiler has hooks of its own")
    def test_counters_stay_right_when_a_profiler_starts_inside_a_region(self):
        other = cProfile.Profile()
        self.addCleanup(other.disable)

        async def task(name, ns):
            with region(name):
                if name == "b":
                    other.enable()
                await steps(ns)

        with self.assertWarnsRegex(RuntimeWarning, "took Python's hook"):
            self.assertEqual(run_together(task("a", 10), task("b", 1000)), [None, None])
        self.assertEqual(self.totals("ns.total", "a", "b"), [30, 3000])
        self.assert_all_closed()

    def test_a_generator_records_on_another_thread(self):
        def items():
            with region("items"):
                yield
                record("ns", 5)

        moved = items()
        next(moved)
        with ThreadPoolExecutor() as pool:
            pool.submit(list, moved).result()
        self.assertEqual(self.totals("ns.total", "items"), [5])

    def test_an_aenter_that_is_a_task(self):
        class Connection:
            async def __aenter__(self, name, ns):
                with region(name):
                    await steps(ns)

        run_together(Connection().__aenter__("a", 10), Connection().__aenter__("b", 1000))
        self.assert_owns(a=30, b=3000)

    def test_the_loop_closes_a_decorated_async_generator_once(self):
        @region("stream")
        async def stream():
            try:
                yield
            finally:
                await steps(1)

        async def main():
            await kept.asend(None)

        kept = stream()
        with self.assertNoLogs("asyncio"):
            asyncio.run(main())
        self.assert_owns(stream=3)


if __name__ == "__main__":
    unittest.main()
