"""Regions and counters from Python, with ctypes alone. Copy `Profiler` into your program.

usage: python3 regions.py [PATH_OF_LIBGPUPROF]
"""

import ctypes
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_uint64, c_void_p
from typing import Any

NO_STREAM = -1
OK = 0
INT, DOUBLE, PERCENT = 1, 3, 4

# Without these, ctypes would cut pointers and 64-bit numbers to an int.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "prof_last_error": (c_char_p,),
    "prof_start": (c_int, c_char_p, c_void_p),
    "prof_stop": (c_int,),
    "prof_record_int": (c_int, c_char_p, c_int64),
    "prof_record_double": (c_int, c_char_p, c_double),
    "prof_read": (c_int, c_char_p, POINTER(c_void_p)),
    "prof_sample_counter_count": (c_size_t, c_void_p),
    "prof_sample_counter": (c_void_p, c_void_p, c_size_t),
    "prof_sample_free": (None, c_void_p),
    "prof_counter_name": (c_char_p, c_void_p),
    "prof_counter_type_of": (c_int, c_void_p),
    "prof_counter_int": (c_int, c_void_p, POINTER(c_int64)),
    "prof_counter_uint": (c_int, c_void_p, POINTER(c_uint64)),
    "prof_counter_double": (c_int, c_void_p, POINTER(c_double)),
}


class ProfilerError(Exception):
    """Its text is prof_last_error()."""


class Profiler:
    def __init__(self, library: str = "libgpuprof.so.0") -> None:
        self._c = ctypes.CDLL(library)
        for name, (result, *arguments) in SIGNATURES.items():
            function = getattr(self._c, name)
            function.restype, function.argtypes = result, arguments

    def _check(self, status: int) -> None:
        if status != OK:
            raise ProfilerError(self._c.prof_last_error().decode(errors="replace"))

    @contextmanager
    def region(self, name: str, stream: int = NO_STREAM) -> Iterator[None]:
        """`stream` is a cudaStream_t as a number, such as a torch.cuda.Stream's `cuda_stream`."""
        status = self._c.prof_start(name.encode(), stream)
        try:
            self._check(status)
            yield
        finally:
            self._c.prof_stop()  # every start takes a stop, whatever it returned

    def record(self, name: str, value: float) -> None:
        """A name keeps the type of its first value: Int for an int, else Double."""
        if not isinstance(value, int):
            self._check(self._c.prof_record_double(name.encode(), value))
        elif c_int64(value).value == value:
            self._check(self._c.prof_record_int(name.encode(), value))
        else:
            raise OverflowError(f"{name} is {value}, which does not fit in 64 bits")

    def read(self, region: str) -> dict[str, float]:
        """The totals. What was not measured is absent; unfinished GPU work is an error."""
        sample = c_void_p()
        try:
            self._check(self._c.prof_read(region.encode(), byref(sample)))
            count = self._c.prof_sample_counter_count(sample)
            return dict(self._item(self._c.prof_sample_counter(sample, i)) for i in range(count))
        finally:
            self._c.prof_sample_free(sample)

    def _item(self, counter: int) -> tuple[str, float]:
        kind = self._c.prof_counter_type_of(counter)
        value: c_int64 | c_uint64 | c_double
        if kind == INT:
            value, get = c_int64(), self._c.prof_counter_int
        elif kind in (DOUBLE, PERCENT):
            value, get = c_double(), self._c.prof_counter_double
        else:
            value, get = c_uint64(), self._c.prof_counter_uint
        self._check(get(counter, byref(value)))
        return self._c.prof_counter_name(counter).decode(errors="replace"), value.value


def main() -> None:
    profiler = Profiler(*sys.argv[1:2])
    data = bytes(range(256)) * 4096
    for level in range(1, 10):
        with profiler.region("compress"):
            profiler.record("bytes", len(data))
            profiler.record("ratio", len(data) / len(zlib.compress(data, level)))

    totals = profiler.read("compress")
    for name in ("calls", "bytes.total", "ratio.max", "host_ns.total", "host_ns.p50"):
        print(name, totals[name])


if __name__ == "__main__":
    main()
