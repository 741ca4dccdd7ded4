"""Calling the C library, and turning its statuses into exceptions."""

import ctypes
import numbers
import operator
import os
import warnings
from ctypes import byref, c_char_p, c_size_t, c_void_p
from typing import Any, NamedTuple

from . import _native

OK, PENDING, NOT_FOUND = 0, 1, 3
REPORT_TEXT, REPORT_JSON = 1, 2

# Symbols are looked up in the module's libraries too, which are libgpuprof and libc. An int is
# passed as a C int, so pointers and sizes must be wrapped.
c = ctypes.CDLL(_native.__file__)
c.prof_last_error.restype = c_char_p
c.open_memstream.restype = c.memmem.restype = c_void_p

Row = dict[str, Any]
Markers = tuple[bytes, bytes]


class Error(RuntimeError):
    """A call of the library failed. The text gives the cause."""


class NotFoundError(Error, LookupError):
    """There is no such region."""


class PendingWarning(RuntimeWarning):
    """The wait for the GPU timed out, so the result holds only the work that has finished."""


for _public in (Error, NotFoundError, PendingWarning):
    _public.__module__ = "libgpuprof"


def check(status: int) -> None:
    if status == OK:
        return
    cause = c.prof_last_error().decode(errors="backslashreplace")
    if status != PENDING:
        raise (NotFoundError if status == NOT_FOUND else Error)(cause)
    warnings.warn(cause, PendingWarning, stacklevel=1)


def text(name: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"a name must be a str, not {name!r}")
    if "\0" in name:
        raise ValueError(f"{name!r} holds a NUL")
    return name.encode(errors="surrogateescape")


def optional_text(name: str | None) -> bytes | None:
    return None if name is None else text(name)


def option_text(value: object) -> bytes:
    """Return what an option's variable would hold. A list's items are separated by commas."""
    if isinstance(value, list | tuple | set | frozenset):
        return b",".join(map(option_text, value))
    if isinstance(value, bytes | os.PathLike):
        value = os.fsdecode(value)
    if not isinstance(value, str | numbers.Real):
        raise TypeError(f"an option takes a text, number, path or list, not {value!r}")
    return text(str(value))


def stream_address(stream: Any) -> int:
    """Return the cudaStream_t of a stream of PyTorch, CuPy or cuda.core, or of a number."""
    if hasattr(stream, "cuda_stream"):
        stream = stream.cuda_stream
    elif hasattr(stream, "__cuda_stream__"):
        protocol = stream.__cuda_stream__
        stream = (protocol() if callable(protocol) else protocol)[1]
    elif hasattr(stream, "ptr") and hasattr(stream, "synchronize"):
        stream = stream.ptr
    if not isinstance(stream, int) or isinstance(stream, bool):
        raise TypeError(f"a stream must be PyTorch's, CuPy's or an int, not {stream!r}")
    if not 0 <= stream < 2**63:
        raise ValueError(f"{stream} is not the address of a stream")
    return operator.index(stream)


class Sample(NamedTuple):
    source: int
    name: str
    detail: str
    verdict: str
    counters: Row
    raw_children: list[tuple[Any, ...]]

    @property
    def children(self) -> list["Sample"]:
        return [Sample(*child) for child in self.raw_children]

    def row(self, name: str = "name", detail: str = "detail", verdict: str = "verdict") -> Row:
        """Return the counters, and under these keys the texts that are not empty."""
        texts = {name: self.name, detail: self.detail, verdict: self.verdict}
        return {key: value for key, value in texts.items() if value} | self.counters


def sample_from(function: Any, *arguments: object) -> Sample:
    """Call a function whose last argument gets a sample."""
    sample = c_void_p()
    try:
        check(function(*arguments, byref(sample)))
        return Sample(*_native.sample_at(sample.value or 0))
    finally:
        c.prof_sample_free(sample)


def address_of(marker: bytes, start: int, end: int) -> int:
    found = c.memmem(c_void_p(start), c_size_t(end - start), marker, c_size_t(len(marker)))
    if not found:
        raise Error(f"the report lacks {marker!r}")
    return int(found)


def text_from(function: Any, *arguments: object, between: Markers | None = None) -> str:
    """Call a function whose last argument is a file, and return what it writes, or a part."""
    written, size = c_void_p(), c_size_t()
    file = c_void_p(c.open_memstream(byref(written), byref(size)))
    if not file:
        raise MemoryError
    try:
        status = function(*arguments, file)
        if c.fflush(file) != 0:
            raise MemoryError
        check(status)
        start = written.value or 0
        end = start + size.value
        if between:
            start = address_of(between[0], start, end) + len(between[0])
            end = address_of(between[1], start, end)
        return ctypes.string_at(start, end - start).decode(errors="backslashreplace")
    finally:
        c.fclose(file)
        c.free(written)
