"""Python programs that launch on the fake GPU. The argument names one.

Each launch first prints the line that Python itself says it is on, and its time.
"""

import asyncio
import atexit
import ctypes
import functools
import gc
import heapq
import itertools
import marshal
import os
import sys
import threading
import time

gpu = ctypes.CDLL(os.environ["TEST_GPU"])
kernel = gpu.gpu_kernel
kernel_with_gil = ctypes.PyDLL(os.environ["TEST_GPU"]).gpu_kernel
times = itertools.count(1000)


def here(repeats=1, write=os.write, caller=sys._getframe, times=times):
    frame, ns = caller(1), next(times)
    code = frame.f_code
    line = f"{code.co_filename} {frame.f_lineno} {code.co_name} {ns}\n"
    write(1, line.encode(errors="surrogateescape") * repeats)
    return ns


class Layer:
    def __init__(self):
        kernel(here())

    def __call__(self):
        gpu.gpu_copy(here())
        return self.weight

    @property
    def weight(self):
        return kernel_with_gil(here())


def plain():
    for _ in range(50):  # often enough for the interpreter to specialise the calls
        Layer()()
        [kernel(here()) for _ in range(2)]
        (lambda: kernel(here()))()
        try:
            raise KeyError
        except KeyError:
            kernel(here())
        finally:
            kernel(here())


def one_long_kernel():
    kernel(here(times=iter([10**6])))


def threads():
    def work(index):
        for _ in range(200):
            if index % 2:
                kernel(here())
            else:
                kernel_with_gil(here())

    threading.stack_size(max(64 << 10, os.sysconf("SC_THREAD_STACK_MIN")))
    sys.setswitchinterval(1e-5)
    workers = [threading.Thread(target=work, args=(index,)) for index in range(6)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def generators():
    def inner():
        for _ in range(20):
            kernel(here())
            try:
                yield
            except KeyError:
                kernel(here())

    def outer():
        yield from inner()
        kernel(here())

    for _ in zip(outer(), inner()):
        kernel(here())
    thrown = outer()
    next(thrown)
    thrown.throw(KeyError)
    moved = threading.Thread(target=list, args=(thrown,))
    moved.start()
    moved.join()


def coroutines():
    async def stream():
        for _ in range(5):
            yield kernel(here())

    async def request():
        kernel(here())
        await asyncio.sleep(0)
        async for _ in stream():
            await asyncio.to_thread(lambda: kernel(here()))

    async def serve():
        await asyncio.gather(*(request() for _ in range(10)))

    asyncio.run(serve())


def recursion():
    def descend(depth):
        if depth:
            descend(depth - 1)
        if depth % 100 == 0:
            kernel(here())

    sys.setrecursionlimit(5000)
    descend(2000)


def compiled():
    """The code objects differ only in their contents, and take each other's addresses."""
    addresses = set()
    for index in range(600):
        source = "\n" * (index % 7) + f"def f{index % 3}():\n" + "\n" * (index % 5)
        code = compile(source + " kernel(here())", f"made{index % 11:02}.py", "exec")
        code = marshal.loads(marshal.dumps(code)) if index % 2 else code
        scope = {"kernel": kernel, "here": here}
        exec(code, scope)
        function = scope.pop(f"f{index % 3}")
        function()
        addresses.add(id(function.__code__))
        del code, function
    assert len(addresses) < 300, "no address was used again"


def subinterpreters():
    """Each has code of its own, at addresses that those before it have freed."""
    import _testcapi

    for index in range(4):
        source = "\n" * index + f"import ctypes; ctypes.CDLL({gpu._name!r}).gpu_kernel({index + 1})"
        if sys.version_info >= (3, 12):
            print("<string>", index + 1, "<module>", index + 1, flush=True)
        else:  # the thread's first interpreter is the only one that it can find
            print(__file__, sys._getframe().f_lineno + 1, "subinterpreters", index + 1, flush=True)
        assert _testcapi.run_in_subinterp(source) == 0
    compiled()


def far_lines():
    """Long jumps forwards and backwards in the table of lines, and names that are not ASCII."""
    far = "\n" * 70000
    source = f"def größe():\n for _ in range(2):\n  kernel(here());x=[{'y,' * 400}]{far}"
    source += f"  kernel(here())\n return (kernel(here()) if{far} kernel(here()) == 0 else 0)\n"
    for name in ["é.py", "日本.py", "🚀.py", type("Text", (str,), {})("subclass.py")]:
        scope = {"kernel": kernel, "here": here, "y": 0}
        exec(compile(source, name, "exec"), scope)
        scope["größe"]()


def packages():
    scope = {"kernel": kernel}
    source = "def forward(ns):\n return launch(ns)\ndef launch(ns):\n return kernel(ns)"
    exec(compile(source, "/env/lib/site-packages/framework.py", "exec"), scope)
    scope["forward"](here())
    heapq.nsmallest(1, [here()], key=scope["forward"])
    functools.partial(scope["forward"], here())()
    gpu.gpu_kernel_elsewhere(5)
    worker = threading.Thread(target=scope["forward"], args=(70,))
    worker.start()
    worker.join()
    gpu.gpu_wait()


def graphs():
    def capture():
        kernel(here(repeats=3))
        gpu.gpu_copy(here(repeats=3))

    gpu.gpu_begin_capture()
    capture()
    kernel(here(repeats=3))
    gpu.gpu_end_capture()
    gc.collect()
    for _ in range(3):
        gpu.gpu_replay()


def forks():
    """A child may not use its parent's CUDA, so those that launch are forked before it starts."""
    for _ in range(2):
        if not os.fork():
            gpu.gpu_start()
            kernel(here())
            sys.exit()
        assert os.wait()[1] == 0
    gpu.gpu_start()
    kernel(here())
    if not os.fork():
        exec(compile("1", "child.py", "eval"))
        sys.exit()
    assert os.wait()[1] == 0
    kernel(here())


def shutdown():
    class Late:
        def __del__(self, kernel=kernel, here=here):
            kernel(here())

    sys.late = Late()
    atexit.register(lambda: kernel(here()))


def daemons():
    def descend(depth):
        descend(depth - 1) if depth else gpu.gpu_launch_for_ever()

    for _ in range(2):
        threading.Thread(target=descend, args=(100,), daemon=True).start()
    time.sleep(0.05)


def many_stacks():
    def left(bits):
        return (left if bits & 1 else right)(bits >> 1) if bits > 1 else kernel(here())

    def right(bits):
        return (left if bits & 1 else right)(bits >> 1) if bits > 1 else kernel(here())

    for bits in range(1 << 11, 1 << 12):
        left(bits)
    kernel(here())


def extension():
    ctypes.CDLL(os.environ["PLUGIN_A"]).plugin_work(40)


def hang():
    gpu.gpu_hang()


if __name__ == "__main__":
    if sys.argv[1] != "forks":
        gpu.gpu_start()
    globals()[sys.argv[1]]()
