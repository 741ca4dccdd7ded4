"""measure(), which is prof_measure() for a Python function."""

from collections.abc import Callable, Sequence
from ctypes import (
    CFUNCTYPE,
    Structure,
    byref,
    c_char_p,
    c_int,
    c_uint32,
    c_uint64,
    c_void_p,
    sizeof,
)

from ._calls import Error, Row, c, option_text, sample_from, stream_address, text

_Work = CFUNCTYPE(c_int, c_void_p, c_void_p)


class _Measurement(Structure):
    _fields_ = (
        ("size", c_uint32),
        ("flush_l2", c_uint32),
        ("name", c_char_p),
        ("launch", _Work),
        ("restore", _Work),
        ("context", c_void_p),
        ("stream", c_void_p),
        ("metrics", c_char_p),
        ("max_ms", c_uint64),
    )


def measure(
    function: Callable[[], object],
    *,
    restore: Callable[[], object] | None = None,
    flush_l2: bool = True,
    max_ms: float = 1000,
    metrics: str | Sequence[str] | None = None,
    stream: object = None,
    name: str = "measure",
) -> Row:
    """Warm up, then repeat a function until the median of its GPU time is known to 1%.

    The result has "median_ns", and under "kernels" a row for each kernel. `restore` runs before
    each repetition, and is not timed. An exception in either function passes through.
    """
    if not callable(function):
        raise TypeError(f"measure() takes a function to call, not {type(function).__name__}")
    if max_ms < 1:
        raise ValueError(f"max_ms is {max_ms}; it must be at least 1")
    raised: list[BaseException] = []

    def work(call: Callable[[], object]) -> object:
        def run(stream: int, context: int) -> int:
            try:
                call()
            except BaseException as error:
                raised.append(error)
            return len(raised)

        return _Work(run)

    wanted = _Measurement(
        size=sizeof(_Measurement),
        flush_l2=bool(flush_l2),
        name=text(name),
        launch=work(function),
        restore=work(restore) if restore else _Work(0),
        stream=0 if stream is None else stream_address(stream),
        metrics=option_text(metrics) if metrics else None,
        max_ms=round(max_ms),
    )
    try:
        result = sample_from(c.prof_measure, byref(wanted))
    except Error:
        if not raised:
            raise
    if raised:
        raise raised.pop()
    return result.row() | {"kernels": [kernel.row(detail="symbol") for kernel in result.children]}
